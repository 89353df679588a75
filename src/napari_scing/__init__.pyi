from . import datasets, evaluate, get, io, params, pl, pp, tl
from .errors import InputError as InputError
from .errors import OutOfDateWarning as OutOfDateWarning
from .errors import SkippedStepWarning as SkippedStepWarning
from .progress import Cancelled as Cancelled

__version__: str
