"""A sweep of text classifiers."""

from san_search.record.record import Record
from san_search.reports.views.sweep import SweepView
from san_search.reports.views.view import Page
from san_search.reports.words import assignments
from san_search.text.reports.trainings import domain_table, method_pictures


class TextSweepView(SweepView):
    TEMPLATE_PACKAGES = ("san_search.text.reports",)

    def page(self, record: Record) -> Page:
        page = super().page(record)
        if chosen := page.values["chosen"]:
            page.pictures.update(method_pictures(record, chosen))
            name = f"point {chosen.number}, which has {assignments(chosen.params)}"
            page.values["domains"] = domain_table(name, chosen.outcome)
        return page
