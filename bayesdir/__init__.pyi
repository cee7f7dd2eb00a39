from .errors import DataError as DataError
from .errors import FitWarning as FitWarning

__version__: str
