"""The markers of a missing value."""

from collections.abc import Iterable

_SPREADSHEET_ERRORS = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"]
MISSING_IN_ANY_COLUMN = frozenset(
    ["NA", "N/A", "n/a", "N/a", "<NA>", "?", "NULL", "null", "NaN", "nan", "\\N"]
).union(_SPREADSHEET_ERRORS)
INFINITIES = frozenset(["inf", "+inf", "-inf", "infinity", "-infinity"])
# Any of these can be a category, such as "None" beside "Mild", but none is a number or a date.
MISSING_IN_VALUE_COLUMN = INFINITIES.union(
    map(str.casefold, MISSING_IN_ANY_COLUMN),
    ["-", "--", "---", "–", "—", "―", "－", ".", "..", "...", "....", "…", "‥", "·", "??", "~"],
    [":", ": c", ": u", ": z", "*", "**", "***", "****", "*****", "/", "[x]", "[c]", "[z]", "(x)"],
    ["#na", "n.a.", "n.a", "n.d.", "n.d", "nd", "n/d", "s/d", "k.a.", "(na)"],
    ["none", "nil", "missing", "unknown", "not available", "(null)", "nat"],
    ["0000-00-00", "0000-00-00 00:00:00"],
)
# The countries of ISO 3166-1, and after ZW continents, regions and other usual spellings.
_PLACE_CODES = (
    "AD AE AF AG AI AL AM AO AQ AR AS AT AU AW AX AZ BA BB BD BE BF BG BH BI BJ BL BM BN BO BQ BR "
    "BS BT BV BW BY BZ CA CC CD CF CG CH CI CK CL CM CN CO CR CU CV CW CX CY CZ DE DJ DK DM DO DZ "
    "EC EE EG EH ER ES ET FI FJ FK FM FO FR GA GB GD GE GF GG GH GI GL GM GN GP GQ GR GS GT GU GW "
    "GY HK HM HN HR HT HU ID IE IL IM IN IO IQ IR IS IT JE JM JO JP KE KG KH KI KM KN KP KR KW KY "
    "KZ LA LB LC LI LK LR LS LT LU LV LY MA MC MD ME MF MG MH MK ML MM MN MO MP MQ MR MS MT MU MV "
    "MW MX MY MZ NA NC NE NF NG NI NL NO NP NR NU NZ OM PA PE PF PG PH PK PL PM PN PR PS PT PW PY "
    "QA RE RO RS RU RW SA SB SC SD SE SG SH SI SJ SK SL SM SN SO SR SS ST SV SX SY SZ TC TD TF TG "
    "TH TJ TK TL TM TN TO TR TT TV TW TZ UA UG UM US UY UZ VA VC VE VG VI VN VU WF WS YE YT ZA ZM "
    "ZW AN AP EA EL EU OC UK XK"
)


def is_missing(cell: str) -> bool:
    """Return whether a stripped cell is a missing value among numbers, dates or booleans."""
    return not cell or cell.casefold() in MISSING_IN_VALUE_COLUMN


def find_missing_markers(words: Iterable[str]) -> list[str]:
    """Return the markers of a missing value among the distinct `words` of a text column."""
    distinct = set(words)
    markers, others = distinct & MISSING_IN_ANY_COLUMN, distinct - MISSING_IN_ANY_COLUMN - {""}
    if "NA" in markers and len(others) > 1 and all(len(word) == 2 for word in others):
        # It is Namibia among countries and North America among continents, but no US state.
        place_count = len(others.intersection(_PLACE_CODES.split()))
        if place_count >= 0.9 * len(others):
            markers.discard("NA")
    return sorted(markers)
