"""Patterns for quantities that gasser recognises but does not parse. Read as text, they would lose their order.

The patterns are RE2's: \\pL is any letter, \\pZ any space and \\p{Sc} any currency sign. Letter case is ignored.
"""

_NUMBER = r"[+-]?\d([\d.,]|[\pZ'’]\d{3})*"  # a space or an apostrophe may separate thousands
_UNIT = r" ?[a-z°µ/²]{1,3}| [a-z]+|\pZ\pL{1,3}\.?| ?[元円원]"  # in turn: 12kg, 3 years, 5 руб. and 100円
_COMPOUND_UNIT = r" ?\pL{0,4}/\pL+| ?[kc]?m[23]| sq\.? ?\pL+"  # 90 km/h, $900/month, 110 m2 and 1480 sq ft
_CURRENCY_CODE = "INR|JPY|CNY|AUD|CAD|BRL|SEK|NOK|DKK|PLN|CZK|HUF|HKD|SGD|NZD|KRW|IDR|MYR|MXN|NGN|ZAR|KES|AED|PKR"
_FLOAT = r"-?\d+\.[\de-]*"  # 0.5 or 1.5e-3
_LIST_SEPARATOR = r"([,;]? +|[,;])"
_MORE_FLOATS = r"[-\de.,;\s]*"
NUMBERS = (
    rf"^-?\p{{Sc}}?{_NUMBER}({_UNIT}|{_COMPOUND_UNIT})$",  # 12kg, 90 km/h or $1.5K
    r"^(\d+ ?(d|h|hr|m|min|s|sec),? ?){2,4}$",  # 2h 22m
    rf"^({_CURRENCY_CODE}|Rs\.?) ?{_NUMBER}$",
    rf"^\[{_NUMBER}\]$",  # [12.5]
    r"^(tensor|np\.\w+)\(-?\d.*\)$",  # tensor(12.5)
    r"^R\d[\d, ]*\.\d\d$",  # R1,234.50
    r"^(Rp\.?|RM|S/\.?) ?\d+([.,]\d+)+$",  # RM1,234.50, but not the room RM101
    rf"^-?\pL{{1,3}}\p{{Sc}}\pZ?{_NUMBER}$",  # R$ 12
    rf"^-?\pL{{1,3}}\.?\pZ{_NUMBER}[.,]\d\d$",  # SEK 12.50, but not the code E11.65
    rf"^[\[({{]? *{_FLOAT}{_LIST_SEPARATOR}{_FLOAT}{_MORE_FLOATS}[\])}}]?$",  # [0.5, 1.25], in any or no brackets
)

# Many numbers in a cell, such as 0,0,1,0,1, [np.float64(0.5), ...] or tensor([0.5, ...], dtype=torch.float64).
_LIST_CHARACTER = r"[-+\d.e,;\s\[\](){}]"
_PRINTED_TYPE = r"(np\.\w+|array|tensor|c)\(|(dtype|grad_fn)=[\w.<>]+"
NUMBER_LIST = rf"^({_LIST_CHARACTER}|{_PRINTED_TYPE})+$"
DIGIT_GROUPS = r"\d-\d|(^|\s)0\d"  # as in an ISBN or a telephone number, which are no lists
LISTED_NUMBER = r"\d[\d.]*(e[-+]?\d+)?"

# The limits on length exclude sentences that mention a time.
_BEFORE_CLOCK = r"[^:]{0,24}\d[\s,T]+|\d+ days?,? "  # "2. Januar 2024 " or "5 days "
_CLOCK = r"\d+:\d\d(:\d\d(\.\d+)?)?"  # 9:30 or 09:30:15.250
_AFTER_CLOCK = r"[ +a-z-].{0,12}| \w+/\w+| GMT.*"  # "pm", " NZDT", " Europe/Paris" or " GMT+0100 (CET)"
CLOCK_TIMES = (f"^({_BEFORE_CLOCK})?{_CLOCK}({_AFTER_CLOCK})?$",)

_YEAR = r"(19|20)\d\d"
_DAY = r"[0-3]?\d(st|nd|rd|th|er|\.)?"
_ANY_WORD = r"\pL{3,11}\.?"  # a month or a weekday, in any language
_MONTH = (  # by its first letters, in the languages of Western Europe
    r"(jan|ene|gen|feb|f[eé]v|m[aä]r|mr[tz]|a[bpv]r|ma[gijy]|mei|ju[iln]|giu|lug|aug|ago|aoû|se[pt]|o[cktu]t|nov|d[eéi][cz])"
    r"\pL*\.?"
)
_QUARTER_OR_WEEK = r"(Q[1-4]|K?W[0-5]?\d)"
_NUMERIC_DATE = r"\d{1,4}[-/.] ?\d\d?[-/.] ?\d{1,4}\.?"
DATES = (
    rf"^{_NUMERIC_DATE}[ T-](\pL+\.? ?)?\d\d?[:.]\d\d\S*$",  # 2024-01-31 오후 2:30 or 2024-01-31-14.30.00
    rf"^({_ANY_WORD},? )?{_DAY}[ /-](de )?{_ANY_WORD}[ /-](de )?{_YEAR}( г\.| r\.)?$",  # 2. Januar 2024
    rf"^({_YEAR}[ /-]?{_QUARTER_OR_WEEK}|{_QUARTER_OR_WEEK}[ /-]?{_YEAR})$",  # 2024Q1, Q1 2024 or 2024-W05
)
DATES_WITH_MONTH_NAME = (
    rf"^{_DAY}[ -]{_MONTH}[ -]\d\d$",  # 02-Okt-24
    rf"^({_DAY}[ -]{_MONTH}|{_MONTH} {_DAY})$",  # 27-Oct or Oct 23, with no year or no day
    rf"^{_MONTH}( de | |-)({_YEAR}|\d\d)$",  # janvier 2024 or Okt-24
)

QUOTED_VALUES = (r'^"[-+]?\d[-+\d.,/: TZ]*"$',)  # a number or a date whose quotation marks belong to the cell
FORMULAS = (r"^=.*(\(|[a-z]\$?\d)",)  # =B2*C2 or =TODAY(), which a program saved as text
