# The public names. `__init__.py` reads this file to import each of them at its first use.

from .cluster.client import Cluster as Cluster
from .reports.logs import logs as logs
from .reports.report import report as report
from .reports.show import show as show
from .reports.side_by_side import compare as compare
from .schedule.crontab import schedule_install as schedule_install
from .schedule.manage import schedule_add as schedule_add
from .schedule.manage import schedule_list as schedule_list
from .schedule.manage import schedule_remove as schedule_remove
from .schedule.occurrences import schedule_now as schedule_now
from .schedule.occurrences import schedule_tick as schedule_tick
from .search.replay import replay as replay
from .search.search import run as run
from .search.steering import add as add
from .search.steering import stop as stop
from .search.sweep import sweep as sweep
from .support.errors import InputError as InputError
from .support.errors import SanSearchError as SanSearchError
from .text.data.overview import inspect as inspect
from .text.evaluation.evaluate import evaluate as evaluate
from .text.inference.model import Model as Model
from .text.inference.model import load as load
from .text.inference.predict import predict as predict
from .text.methods.custom import CustomMethod as CustomMethod
from .text.tables.reproduce import reproduce as reproduce
from .text.task.diagnosis import doctor as doctor
from .text.task.one_training import train as train
from .tracking.deletion import delete as delete
from .tracking.server import ui as ui
from .tracking.sync import sync as sync

__version__: str
