from . import limits as limits
from .matching import match as match
from .reading.reader import read_labels as read_labels
from .reading.reader import read_new_rows as read_new_rows
from .reading.reader import read_table as read_table
from .table import Kind as Kind
from .table import Table as Table
from .validation import validate as validate
