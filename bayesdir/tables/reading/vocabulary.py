"""What names suggest. A name may raise a question, or say where to look; it settles nothing."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from unicodedata import normalize


def _any_of(words: str) -> str:
    return "(?:" + "|".join(words.split()) + ")"


_NUMBER = "(?:_?(?:id|no|nr|num|number|name|code))?"
_SAMPLE = _any_of("sample specimen subject patient participant donor individual site station plot")

# Each is a pattern for a whole name, as `key` spells it.
SAMPLE = rf"{_SAMPLE}{_NUMBER}|[sed]r[rsx]|gsm|samn"
FEATURE = _any_of("taxa taxon taxonomy z?otus? asvs? features? clade phylotype") + _NUMBER
PART = FEATURE + rf"|(?:species|genus|genera|phylum|genes?|allele|word|term|oxide|element){_NUMBER}"
PART += "|part|party|candidate|cell_?type|pathway|function|variable"
IDENTIFIER = r"unnamed_\d+|(?:.+_)?id|id_.+|index|idx|nr|no|number|name|code|key|rownames?|barcode"
IDENTIFIER += rf"|(?:{_SAMPLE}|respondent|obs|observation|row|doc|document|case|record){_NUMBER}"
TOTAL = _any_of(r"(?:grand_|sub_?|row_|col_|column_)?totals? sums? summe gesamt totaa?le? somme")
GRAND_TOTAL = rf"(?:_?(?:{TOTAL}|valid|votes?|cast|all|n|counts?|reads|cells|percent|pct|wt))+"
STATISTIC = _any_of("mean average avg median sd std stdev std_dev se min(?:imum)? max(?:imum)?")
CODE = f"{IDENTIFIER}|{FEATURE}|.+_(?:label|class|code)|" + _any_of(
    "labels? class group cluster category type treatment condition batch block rep replicate sex "
    "gender region area cohort status target phenotype disease diagnosis visit timepoint"
)
_MEASURE = "(?:time|height|weight|length|distance|confidence|pcount|long)(?:_[a-z]{1,2})?"
_ODD_WORD = _any_of(  # anywhere in a name
    f"{TOTAL} id code fips zip label batch replicate timepoint sex gender age(?:bp|ka|yrs?)? "
    "years? months? weeks? days? date timestamp depth elevation altitude lat latitude lon "
    "longitude easting northing temp temperature ph salinity bmi dose income concentration spike "
    "ratio score diff difference margin majority turnout elector(?:ate|s) registered eligible "
    "invalid rejected spoilt population library"
)
NO_PART = f"{CODE}|{STATISTIC}|{_MEASURE}|{_ODD_WORD}|(?:n|num)_?(?:reads|otus|asvs)|sample_size"

_UNIT = r"(?:(?:wt|vol|mol)\.? ?)?(?:[%‰]|pct|per ?cent)|°\w?|pp[mbt]|[mnkμ]?(?:g|mol)/\w{1,5}"
_SHORT_UNIT = "[mck]?m|[mkμ]?g|yr|years|ka|h|min"  # only in brackets, and only in lower case
_UNIT_OF_NAME = rf"(?:[(\[] ?((?i:{_UNIT})|{_SHORT_UNIT}) ?[)\]]|(?:[ _.]|(?=%))((?i:{_UNIT})))$"
_UNIT_CELL = rf"(?i).*[%‰°].*|[(\[].*[)\]]|{_UNIT}|\w{{1,4}}/[a-z0-9 ]{{1,5}}|wt|[mck]m|[mkμ]g|"
_UNIT_CELL += "(?:fraction|proportion|count|read|unit|met(?:er|re)|year)s?"
_EDGE = 15  # further inside a wide table, "time" or "group" is a counted word


@lru_cache(maxsize=4096)
def key(name: str) -> str:
    """Reduce 'Sample ID', 'sampleId' and '#sample.id (new)' alike to 'sample_id'."""
    bare = re.sub(r"[(\[].*?[)\]]|(?<=[a-z]{2})(?=[A-Z])", " ", normalize("NFKC", name[:100]))
    return "_".join(re.findall(r"[^\W_]+", bare.lower())) or ("id" if name == "#" else name)


def suggests(meaning: str, name: object) -> bool:
    return bool(re.fullmatch(meaning, key(str(name))))


def odd_names(names: Sequence[str]) -> list[bool]:
    """Flag the names that suit no part. A word that most of them share is not odd."""
    words = {name: key(name).split("_") for name in (*names[:_EDGE], *names[-_EDGE:])}
    times = Counter(word for each in words.values() for word in set(each))
    odd = {word for word, n in times.items() if suggests(_ODD_WORD, word) and 2 * n <= len(words)}
    flagged = {name for name in words if suggests(NO_PART, name) or odd.intersection(words[name])}
    return [name in flagged or name.startswith("Unnamed: ") for name in names]


def unit_of(name: str) -> str:
    """Return the unit that ends a name such as 'Ti (ppm)', or ""."""
    found = re.search(_UNIT_OF_NAME, normalize("NFKC", name[-40:]))
    return re.sub(r".*(?:%|pct|per ?cent)", "%", (found[1] or found[2]).lower()) if found else ""


def is_units_row(cells: list[str]) -> bool:
    filled = [normalize("NFKC", cell) for cell in cells if cell not in ("", "-")]
    n_units = sum(bool(re.fullmatch(_UNIT_CELL, cell)) for cell in filled)
    return 2 * n_units >= len(filled) > 0
