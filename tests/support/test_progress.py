from san_search.support.progress import Progress


def test_no_time_left_is_estimated_from_a_rounding_error(capsys, monkeypatch):
    monkeypatch.setattr(Progress, "log_seconds", 0)
    progress = Progress(True, "trainings")
    for under_way in (0.3, 0.3 + 1e-16, 0.6):
        progress.update(0, 5000, "no best yet", under_way)
    assert [line.endswith("left") for line in capsys.readouterr().err.splitlines()] == [False, False, True]
