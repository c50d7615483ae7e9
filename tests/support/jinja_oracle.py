"""Real Jinja2 with the settings that promptd promises to match, and seeded random templates to try on both."""

import copy
import json
import random
import re
import warnings
from collections.abc import Callable
from typing import Any

import jinja2

VARIABLES: dict[str, Any] = {
    "n": 7,
    "zero": 0,
    "neg": -3,
    "big": 1_700_000_000_123_456_789,
    "x": 2.5,
    "tiny": 1.25e-05,
    "huge": 1e22,
    "yes": True,
    "nil": None,
    "s": "Hello, wide World",
    "empty": "",
    "digits": " 1_042 ",
    "odd": 'it\'s "ß" <b>ΟΔΟΣ</b> &amp; 日本\u00a0e\u0301\t😀\u200b',
    "text": "A well-known, long-winded line--with a dash.\r\n\n  Indented second line\x0cand more\n",
    "nums": [3, 1, 2.0, 10, 1],
    "words": ["pear", "Apple", "fig", "apple"],
    "none_of": [],
    "mixed": [1, "a", None, [2, 3], {"k": False}],
    "pairs": [["b", 1], ["a", 2]],
    "d": {"b": 1, "A": "two", "items": [1], "c": {"z": None}},
    "users": [
        {"name": "Kim", "age": 30, "team": "ops", "tags": ["a"]},
        {"name": "al", "age": 4, "team": "Dev"},
        {"name": "Zoë", "age": 30, "team": "dev", "tags": []},
    ],
}


def _tojson(value: Any, indent: int | str | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)


# The optimiser turns some constants back into source text wrongly (`inf`, a negative base of `**`).
_ENVIRONMENT = jinja2.Environment(
    undefined=jinja2.StrictUndefined,
    keep_trailing_newline=True,
    extensions=["jinja2.ext.loopcontrols", "jinja2.ext.do"],
    optimized=False,
)
_ENVIRONMENT.filters["tojson"] = _tojson


def expected(template: str, variables: dict[str, Any]) -> str | None:
    """Jinja2's text, or None if it fails."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return _ENVIRONMENT.from_string(template).render(copy.deepcopy(variables))
        except Exception:  # noqa: BLE001 - a template can raise anything
            return None


# A grammar. `<name>` stands for a random choice from that rule; choices are separated by ` ¦ ` or a line end.
_GRAMMAR = {
    "any": """<str> ¦ <num> ¦ <list> ¦ <dict> ¦ <bool> ¦ nil ¦ missing ¦ (<any>, <any>) ¦ (<any> if <bool>)
        (<any> if <any> else <any>) ¦ (<any> or <any>) ¦ (<any> and <any>) ¦ <list>[<int>] ¦ <list>|first ¦ <list>|last
        <any>|default(<any>) ¦ <any>|d(<any>, true) ¦ <dict>.get(<key>) ¦ <dict>.get(<key>, <any>) ¦ <dict>[<key>]
        <dict>.b ¦ <list>|min ¦ <list>|max(case_sensitive=true) ¦ users|max(attribute=<field>) ¦ <any>|attr('b')""",
    "int": """0 ¦ 1 ¦ 2 ¦ 5 ¦ (-1) ¦ (-4) ¦ 12 ¦ n ¦ neg ¦ zero ¦ yes ¦ <list>|length ¦ <str>|count ¦ <str>.find(<part>)
        <str>.rfind(<part>, <int>, <int>) ¦ <str>.count(<part>) ¦ <str>|wordcount ¦ <list>.count(<any>)
        <str>.index(<part>, <int>) ¦ <list>.index(<any>)""",
    "num": """<int> ¦ x ¦ tiny ¦ huge ¦ big ¦ 0.1 ¦ 1e16 ¦ 1234567.891 ¦ 0.5 ¦ 2.675 ¦ 250 ¦ (<num> <math> <num>)
        (-<num>) ¦ (<num> ** <power>) ¦ <num>|abs ¦ <num>|round ¦ <num>|round(<int>) ¦ <num>|round(<int>, 'ceil')
        <num>|round(1, 'floor') ¦ <any>|int ¦ <any>|float ¦ <numeral>|int(9, <base>) ¦ <numeral>|float ¦ <list>|sum
        users|sum(attribute='age', start=<num>)""",
    "math": "+ ¦ - ¦ * ¦ / ¦ // ¦ %",
    "power": "0 ¦ 2 ¦ 3 ¦ (-1) ¦ 0.5",
    "base": "0 ¦ 2 ¦ 10 ¦ 16",
    "numeral": "digits ¦ '0x1F' ¦ '-12.7' ¦ '1e3' ¦ '0b11' ¦ '1__0' ¦ '٤٢' ¦ '.5' ¦ '+7' ¦ 'nan' ¦ '010' ¦ '' ¦ '5.'",
    "part": "'l' ¦ ' ' ¦ '' ¦ 'o' ¦ ', ' ¦ 'He' ¦ '日' ¦ '\\n' ¦ '<'",
    "key": "'b' ¦ 'A' ¦ 'c' ¦ 'nope' ¦ 1 ¦ 1.0 ¦ none",
    "field": "'name' ¦ 'age' ¦ 'team' ¦ 'tags' ¦ 'tags.0' ¦ 'name.0'",
    "str": """s ¦ odd ¦ text ¦ empty ¦ digits ¦ <part> ¦ 'a\\/b\\x41\\101\\u00e9\\d\\v' ¦ "o'neil mc-x (y)z" ¦ 'ǆ ﬁn İ'
        '<bit><bit><bit><bit><bit><bit><bit><bit>'
        (<any> ~ <any>) ¦ (<str> + <str>) ¦ (<str> * <int>) ¦ <str>[<int>] ¦ <str>[<slice>] ¦ <any>|<text_filter>
        <str>|<text_filter> ¦ <str>|<text_filter> ¦ <str>.<text_method> ¦ <str>.<text_method> ¦ <list>|join(<part>)
        <part>.join(<list>) ¦ users|join(<part>, attribute=<field>) ¦ <num>|filesizeformat(<bool>) ¦ <dict>|xmlattr
        ('%<percent>' % <num>) ¦ ('%<percent>|%<percent>' % (<any>, <num>)) ¦ ('%(b)<percent> %%' % <dict>)
        '%<percent>'|format(<any>) ¦ '{:<layout>}'.format(<num>) ¦ '{0!r:<layout>} {0}'.format(<any>)
        '{:<layout>}'.format(<any>) ¦ '{{{a[0]}}} {b:{w}}'.format(a=<list>, b=<any>, w=<int>)""",
    "bit": """a ¦ Bc ¦ def ¦ - ¦ -- ¦ \\x20 ¦ \\t ¦ \\n ¦ 1 ¦ . ¦ ( ¦ ) ¦ < ¦ > ¦ & ¦ ; ¦ @ ¦ www. ¦ http:// ¦ .com ¦ /
        Σ ¦ é ¦ _ ¦ lt ¦ !-- ¦ :""",
    "percent": """s ¦ r ¦ a ¦ d ¦ 5d ¦ -6s ¦ .2s ¦ 05d ¦ +i ¦ .3d ¦ x ¦ #X ¦ #o ¦ f ¦ .2f ¦ 08.3f ¦ .0f ¦ e ¦ .1E ¦ g
        #g ¦ .3g ¦ -08d ¦ #06x ¦ 10.4G ¦ c ¦ <flag><flag><size><places><type> ¦ <flag><places><type>""",
    "layout": """>8 ¦ *^9 ¦ 5 ¦ 05 ¦ , ¦ _ ¦ ,.2f ¦ +.1f ¦ .1% ¦ .3 ¦ e ¦ g ¦ #x ¦ 08b ¦ _b ¦ d ¦ s ¦ =+8 ¦ 010,d ¦ n
        .0f ¦ .0e ¦ #.3g ¦ 0>4 ¦ .10 ¦ é^6 ¦ + ¦ 012,.1f ¦ .0 ¦ <side><flag><size><places> ¦ <side><size>,<places><type>
        <flag><size>_<type> ¦ <places> ¦ <places><type>""",
    "side": "< ¦ > ¦ ^ ¦ = ¦ 0= ¦ x^ ¦ ",
    "flag": "+ ¦ - ¦ # ¦ 0 ¦ ",
    "size": "1 ¦ 8 ¦ 09 ¦ 012 ¦ ",
    "places": ".0 ¦ .1 ¦ .4 ¦ .17 ¦ ",
    "type": "d ¦ s ¦ x ¦ o ¦ e ¦ f ¦ F ¦ g ¦ G",
    "text_filter": """upper ¦ lower ¦ title ¦ capitalize ¦ trim ¦ trim(<part>) ¦ string ¦ e ¦ safe ¦ forceescape
        striptags ¦ urlize ¦ urlencode ¦ pprint ¦ tojson ¦ tojson(<int>) ¦ center(<int>) ¦ center(24) ¦ indent
        indent(<int>, <bool>, <bool>) ¦ indent('> ', first=true) ¦ replace(<part>, <any>) ¦ replace(<part>, '-', <int>)
        truncate(9) ¦ truncate(12, <bool>, '…', <int>) ¦ wordwrap(<int>) ¦ wordwrap(9, <bool>, '|', <bool>)""",
    "text_method": """upper() ¦ lower() ¦ title() ¦ capitalize() ¦ swapcase() ¦ casefold() ¦ strip() ¦ lstrip(<part>)
        rstrip(<part>) ¦ zfill(<int>) ¦ center(21, '*') ¦ ljust(<int>) ¦ rjust(<int>, <part>) ¦ expandtabs(<int>)
        replace(<part>, <part>) ¦ replace(<part>, <part>, <int>) ¦ removeprefix(<part>) ¦ removesuffix(<part>)""",
    "slice": "<int>: ¦ :<int> ¦ <int>:<int> ¦ ::-1 ¦ <int>:<int>:<int> ¦ <int>::-2 ¦ :<int>:-1",
    "list": """nums ¦ words ¦ none_of ¦ mixed ¦ pairs ¦ users ¦ [<any>, <any>] ¦ (<list> + <list>) ¦ (<list> * <int>)
        <list>[<slice>] ¦ <any>|list ¦ <lazy>|list ¦ <lazy>|list ¦ <list>|sort ¦ <list>|sort(<bool>, <bool>)
        users|sort(attribute='age,name') ¦ users|sort(attribute=<field>, reverse=<bool>) ¦ <dict>|dictsort
        <dict>|dictsort(<bool>, 'value') ¦ users|groupby(<field>) ¦ users|groupby(<field>, 'x', <bool>) ¦ <str>.split()
        <str>.split(<part>, <int>) ¦ <str>.rsplit(none, <int>) ¦ <str>.split(none, <int>) ¦ <str>.rsplit(<part>, 1)
        <str>.splitlines(<bool>) ¦ <str>.partition(<part>) ¦ <str>.rpartition(<part>)""",
    "lazy": """<list>|reverse ¦ <list>|unique ¦ users|unique(attribute=<field>) ¦ <list>|map('string')
        <list>|map('replace', 'a', 'b') ¦ users|map(attribute=<field>) ¦ users|map(attribute=<field>, default=<any>)
        <list>|select ¦ <list>|reject('<test>') ¦ <list>|select('<relation>', <any>) ¦ users|selectattr(<field>)
        users|rejectattr(<field>, '<test>') ¦ users|selectattr(<field>, '<relation>', <any>) ¦ <list>|batch(<int>)
        <list>|batch(2, <any>) ¦ <list>|slice(<int>) ¦ <list>|slice(3, 0) ¦ <any>|items ¦ <dict>.keys()
        <dict>.values() ¦ d.c.items() ¦ range(<int>) ¦ range(<int>, <int>, <int>) ¦ <lazy>|select ¦ <lazy>|reverse""",
    "dict": "d ¦ users[0] ¦ {} ¦ {<key>: <any>, <key>: <any>} ¦ dict(pairs, z=<any>) ¦ dict(**<dict>) ¦ <dict>.copy()",
    "bool": """true ¦ false ¦ (not <any>) ¦ (<any> <compare> <any>) ¦ (<num> <compare> <num> <compare> <num>)
        (<str> <compare> <str>) ¦ (<list> <compare> <list>) ¦ (<any> in <lazy>) ¦ (<any> is <test>)
        (<lazy> is not <test>) ¦ (<num> is divisibleby(<num>)) ¦ (<any> is sameas false) ¦ <str>.<predicate>()
        <str>.startswith(<part>, <int>) ¦ <str>.endswith((<part>, <part>))""",
    "compare": "== ¦ != ¦ < ¦ <= ¦ > ¦ >= ¦ in ¦ not in",
    "relation": "== ¦ ne ¦ lt ¦ >= ¦ in ¦ equalto",
    "test": """defined ¦ undefined ¦ none ¦ boolean ¦ true ¦ false ¦ integer ¦ float ¦ number ¦ string ¦ mapping
        sequence ¦ iterable ¦ callable ¦ odd ¦ even ¦ lower ¦ upper ¦ escaped""",
    "predicate": "isalpha ¦ isalnum ¦ isdigit ¦ isspace ¦ islower ¦ isupper ¦ istitle ¦ isascii ¦ isprintable",
    "name": "a ¦ b ¦ n",
    "value": "<int> ¦ <part> ¦ <name>|d('?') ¦ (<name>|d(0) ~ '+') ¦ ns.v ¦ log|length",
    "when": "true ¦ false ¦ <name> is defined ¦ ns.v ¦ log|length is odd ¦ <name>|d(0) == 1",
    "trim": "{%- ¦ {% ¦ {%+",
    "body": "<statement> ¦ <statement><statement> ¦ <statement> \r\n <statement><statement>",
    "statement": """. ¦ {{ <value> }} ¦ {{- <value> -}} ¦ {{ <name>|d('-') }} ¦ {# note -#} ¦ {% set <name> = <value> %}
        {% set a, b = <value>, <value> %} ¦ {% set ns.v = <value> %} ¦ {% set _ = log.append(<value>) %}
        <trim> raw -%} {{ a }} <trim> endraw %} ¦ {% set <name> %}<body>{% endset %}
        {% set <name> | upper | trim %}<body>{% endset %} ¦ {% filter replace('.', '!') %}<body>{% endfilter %}
        <trim> if <when> %}<body><trim> endif -%} ¦ {% if <when> %}<body>{% elif <when> %}<body>{% else %}<body>{% endif %}
        {% with <name> = <value> %}<body>{% endwith %} ¦ {% for <name> in [1, 2, 3] %}<turn><turn>{% endfor %}
        {% for <name> in nums if <when> %}<turn><turn>{% else %}<body>{% endfor %}
        {% macro m(a, b=<value>) %}<body>{% endmacro %}<body>{{ m(<value>) }}{{ m(b=1, a=2) }}
        {% macro c() %}({{ caller(<value>) }}){% endmacro %}{% call(<name>) c() %}<body>{% endcall %}""",
    "turn": """<body> ¦ {{ loop.<counter> }} ¦ {{ loop.previtem|d }}{{ loop.nextitem|d }} ¦ {{ loop.cycle('x', 'y') }}
        {{ loop.changed(<value>) }} ¦ {% if <when> %}{% break %}{% endif %} ¦ {% if loop.first %}{% continue %}{% endif %}""",
    "counter": "index ¦ index0 ¦ revindex ¦ revindex0 ¦ first ¦ last ¦ length ¦ depth",
}
_RULES = {
    name: [choice.strip(" ") for line in choices.split("\n        ") for choice in line.split(" ¦ ")]
    for name, choices in _GRAMMAR.items()
}


def _expand(text: str, choose: Callable[[list[str]], str], depth: int) -> str:
    def replace(rule: re.Match[str]) -> str:
        choices = _RULES[rule[1]]
        if depth <= 0:
            choices = [choice for choice in choices if not _REFERENCE.search(choice)] or choices[:1]
        chosen = _expand(choose(choices), choose, depth - 1)
        # `a|b.c` would name a filter `b.c`.
        is_subject = rule[1] in ("str", "list", "dict") and text.startswith((".", "["), rule.end())
        return f"({chosen})" if is_subject else chosen

    return _REFERENCE.sub(replace, text)


_REFERENCE = re.compile("<(" + "|".join(_RULES) + ")>")


def random_expression(rng: random.Random) -> str:
    return _expand(
        "{{ <" + rng.choice(["any", "str", "str", "num", "list", "bool"]) + "> }}", rng.choice, rng.randint(1, 4)
    )


def random_statements(rng: random.Random) -> str:
    frame = "{% set ns = namespace(v=0) %}{% set log = [] %}<body><body>{{ log }}\n"
    return _expand(frame, rng.choice, rng.randint(2, 6))
