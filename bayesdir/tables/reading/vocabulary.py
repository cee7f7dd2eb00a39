"""What the names of columns and rows say about them."""

import re
from functools import lru_cache


def _any_of(words: str) -> str:
    return "(?:" + "|".join(words.split()) + ")"


_UNIT_IN_BRACKETS = re.compile(r"[(\[].*?[)\]]")
_CAMEL_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z])")
_SUBJECT = _any_of(
    "sample specimen subject patient participant respondent individual obs observation "
    "row site station plot doc document"
)
_SUBJECT_OR_PART = _any_of("case record core run")
_FEATURE = _any_of("taxa taxon taxonomy otus? asvs? zotus? features? clade phylotype")
_IDENTIFIER = re.compile(
    rf"|unnamed_\d+|(?:.+_)?id|id_.+|index|idx|nr|rownames?|index_level_\d+|barcode|accession"
    rf"|(?:{_SUBJECT}|{_FEATURE})_?(?:id|no|nr|num|number|name|code)?"
    rf"|{_SUBJECT_OR_PART}_?(?:id|no|nr|num|number|name|code)"
)
_WEAK_IDENTIFIER = re.compile(rf"no|number|name|code|key|x|{_SUBJECT_OR_PART}")
_LABEL = re.compile(
    _any_of(
        "label labels class group cluster category type treatment condition batch block "
        "replicate rep sex gender region area cohort status target phenotype disease diagnosis "
        "visit timepoint num_otus"
    )
    + r"(?:_(?:code|no|num|number))?|.+_(?:label|class|group|code)"
)
_COVARIATE = re.compile(
    _any_of(
        "age year month week day date time timestamp depth height weight length elevation "
        "altitude distance lat latitude lon long longitude easting northing temp temperature ph "
        "salinity bmi dose income confidence pcount"
    )
    + r"(?:_(?:[a-z]{1,2}|years?|yrs|months|weeks|days|deg_?c))?"
    + r"|(?:sequencing|read|water|sample)_depth|(?:library|sample)_size|(?:n|num|total)_reads"
)
_TOTAL = re.compile(
    r"(?:grand_|sub_?|row_|col_|column_)?(?:totals?|sums?)(?:_(?:counts?|percent|pct|wt))?"
    r"|summe|gesamt|totale|totaal|somme|suma"
)
_STATISTIC = re.compile(
    _any_of("mean average avg median sd std stdev std_dev se min minimum max maximum")
)
_FEATURE_CORNER = re.compile(rf"{_FEATURE}_?(?:id|name)?")
_DOUBTFUL_CORNER = re.compile(
    _any_of("species genus genera phylum gene allele word term oxide element")
    + r"s?_?(?:id|name|symbol)?"
)
_FEATURE_NAME = re.compile(r"(?:z?otu|asv|taxon)[ _.-]?\d+$|[dkpcofgs]__", re.IGNORECASE)
_UNIT = re.compile(
    r".*[%‰°].*|[(\[].*[)\]]|[a-zµμ]{1,4}/[a-z0-9 ]{1,5}|pp[mbt]|pct|per ?cent|wt|"
    r"(?:fraction|proportion|count|read|unit|met(?:er|re)|year)s?|[mck]m|[mkµμ]g",
    re.IGNORECASE,
)


@lru_cache(maxsize=4096)
def _key(name: str) -> str:
    """Reduce 'Sample ID', 'sampleId' and '#sample.id (new)' alike to 'sample_id'."""
    bare = _UNIT_IN_BRACKETS.sub("", name[:100])
    words = re.findall(r"[^\W_]+", _CAMEL_HUMP.sub(" ", bare).lower())
    return "_".join(words) if words or name in ("", "#") else name


def is_identifier(name: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(_key(name)))


def may_be_identifier(name: str) -> bool:
    """Tell whether the name would suit an identifier, though it could also be a part's."""
    return is_identifier(name) or bool(_WEAK_IDENTIFIER.fullmatch(_key(name)))


def is_label(name: str) -> bool:
    return bool(_LABEL.fullmatch(_key(name)))


def is_covariate(name: str) -> bool:
    return bool(_COVARIATE.fullmatch(_key(name)))


def is_total(name: str) -> bool:
    return bool(_TOTAL.fullmatch(_key(name)))


def is_statistic(name: str) -> bool:
    return bool(_STATISTIC.fullmatch(_key(name)))


def suggests_no_part(name: str) -> bool:
    tests = (is_identifier, is_label, is_covariate, is_total, is_statistic)
    return any(test(name) for test in tests)


def heads_parts(corner: str) -> bool:
    """Tell whether a first column of this name lists parts, as 'Taxa' and '#OTU ID' do."""
    return bool(_FEATURE_CORNER.fullmatch(_key(corner)))


def may_head_parts(corner: str) -> bool:
    """Tell whether it could list either parts or observations, as 'Species' can."""
    return bool(_DOUBTFUL_CORNER.fullmatch(_key(corner)))


def is_feature_name(name: str) -> bool:
    return bool(_FEATURE_NAME.match(name))


def is_units_row(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell not in ("", "-")]
    return bool(filled) and 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in filled) >= len(filled)
