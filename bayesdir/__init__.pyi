from .errors import DataError as DataError
from .errors import FitWarning as FitWarning

__version__: str
from .distributions.dirichlet import Dirichlet as Dirichlet
from .distributions.dirichlet_multinomial import DirichletMultinomial as DirichletMultinomial
from .distributions.generalized_dirichlet import GeneralizedDirichlet as GeneralizedDirichlet
from .distributions.generalized_dirichlet_multinomial import (
    GeneralizedDirichletMultinomial as GeneralizedDirichletMultinomial,
)
from .processes.restaurant import ChineseRestaurant as ChineseRestaurant
from . import datasets as datasets
from .tables import read_table as read_table
