"""Hand-written templates, one for each kind of difference between template engines. They use `VARIABLES`."""

# Jinja2 renders these.
SAME = [
    # Text, line ends and trimming
    "a\r\nb\rc\n\n",
    "{{ 'a\r\nb' }}|{{ text }}",
    'Use {"a":{"b":1}} or {} for {{ s }}, \\frac{a}{b}, {% raw %}{{"a": 1}} ${#arr[@]}{% endraw %}',
    "a \x1c {%- if yes -%} \x1f\u00a0b\u2003 {#- c -#} \n{{- n -}}\n {%+ endif +%} z",
    "a {#-#} b {#--#} c {##} d",
    "\u00a0{{\u00a0n\u3000~ '\u00a0'\u2003}}\u3000{% raw %}{{\u00a0}}{% endraw %}\u00a0{{- n }}",
    "{% if yes: %}a{% else: %}b{% endif %}{% for i in nums[1:]: %}{{ i }}{% endfor %}",
    "{{ '\\/\\a\\v\\U0001F600\\q' \"b\\\"\" 'c\\\nd' }}",
    # Printing
    "{{ [yes, nil, 1.0, 1e16, 1e15, 1e-4, 1e-5, 1.5e-5, 1e-7, 1e100, -0.0, 0.1 + 0.2, 2 ** -25, 5e-324] }}",
    "{{ (1,) }}{{ () }}{{ {1: 'a', 1.0: 'b', (1, 2): nil} }}{{ d.items() }}{{ namespace(a=1) }}{{ [missing] }}",
    "{{ [odd, text, \"it's\", '\\\\', '\\x7f\\x80\\xad'] }}",
    "{{ d|tojson }}{{ odd|tojson }}{{ users|tojson(indent=2) }}{{ {1: (), nil: {}}|tojson(1) }}",
    "{{ users|pprint }}{{ (text * 3)|pprint }}{{ {'k': [s * 6, (d, d)]}|pprint }}",
    # Operators
    "{{ 7 // -2 }} {{ -7 % 3 }} {{ 7.5 // 2 }} {{ 4 / 2 }} {{ big / 1000000007 }} {{ 2 ** 100 }} {{ yes + yes }}",
    "{{ 1 == 1.0 == yes }} {{ [1] == (1,) }} {{ big == big + 0.0 }} {{ 1 < n <= 7 }} {{ 'b' in d }} {{ 'a' * -1 }}",
    "{{ empty or nums }} {{ s and zero }} [{{ s if zero }}] {{ (s if zero)|length }}",
    "{{ '%s has %d%% (%.1f)' % ('a', 5, x) }} {{ '%(b)03d' % d }} {{ '%*.*f' % (8, 2, x) }} {{ '%s' % nums }}",
    "{{ '{:.1%} {:,} {!r:>8} {u[name]}'.format(0.256, big, 'a', u=users[0]) }} {{ '{b}'.format_map(d) }}",
    # Lookups
    "{{ d['items'] }} {{ d.items is callable }} {{ d.items.type is defined }} {{ nums.0 }} {{ nums[9] is defined }}",
    "{{ nil.a is defined }} {{ s.title is defined }} {{ {'__typename': 1}.__typename }} {{ odd[-4:] }}",
    # Changing values
    "{% set _ = nums.append(4) %}{% do nums.insert(-1, 0) %}{{ nums.pop(0) }}{{ nums.sort(reverse=true) }}{{ nums }}",
    "{% do words.extend('ab') %}{% do words.remove('fig') %}{% do words.reverse() %}{{ words }}",
    "{% set u = users[0] %}{% do u.update({'age': 1}, x=2) %}{% do u.tags.clear() %}{{ users[0] }}",
    "{% do d.setdefault('l', []).append(1) %}{{ d.pop('b') }}{{ d.pop('b', 0) }}{{ d.popitem() }}{{ d }}",
    "{% set c = nums.copy() %}{% do c.append(0) %}{{ nums }}{{ c }}{{ d.fromkeys('ab', 0) }}",
    "{% set keys = d.keys() %}{% do d.update(new=1) %}{{ keys|list }}",
    "{% for k, v in d.items() %}{% do d.update(c=k) %}{{ v }}{% endfor %}",
    "{% for i in nums %}{% if i == 3 %}{% do nums.append(0) %}{% endif %}{{ i }}{% endfor %}",
    # Generators
    "{% set g = nums|select('odd') %}{{ g|first }}{{ g|list }}{{ g|list }}{{ 'true' if g }}",
    "{% set seen = [] %}{% for i in nums|reject('in', seen) %}{% do seen.append(i) %}{{ i }}{% endfor %}",
    "{{ (users|selectattr('tags')|first).name }} {{ nil|map('upper')|list }} {{ words|map('upper')|sort }}",
    # Loops
    "{% set ns = namespace(done=false) %}{% for i in nums if not ns.done %}{% set ns.done = i == 1 %}{{ i }}{% endfor %}",
    "{% for i in [[1, [2]], 3] recursive %}{{ loop.depth }}{{ loop(i) if i is iterable else i }}{% endfor %}",
    "{% for i in nums %}{% break %}{% else %}else{% endfor %}{% for a, (b, c) in [(1, 'xy')] %}{{ c }}{% endfor %}",
    "{% for u in users %}{% set outer = loop %}{% for c in 'ab' %}{{ outer.index }}{{ loop.last }}{% endfor %}{% endfor %}",
    "{% for team, members in users|groupby('team') %}{{ team }}{{ members|length }}{% endfor %}",
    "{{ (users|groupby('age'))[0].grouper }}{{ (users|groupby('age'))[1].list|length }}",
    "{% set c = cycler(1, 2) %}{% set j = joiner() %}{% for i in nums %}{{ j() }}{{ c.next() }}{{ c.current }}{% endfor %}",
    # Scopes and macros
    "{% set n = n + 1 %}{% with n = n * 2, m = n %}{{ n }} {{ m }}{% endwith %} {{ s[:n] }}",
    "{% for i in nums %}{% set n = n + i %}{{ n }} {% endfor %}{{ n }}",
    "{% macro a() %}{{ b() }}{{ late }}{% endmacro %}{% macro b() %}b{% endmacro %}{% set late = 1 %}{{ a() }}",
    "{% macro m(a, b=a) %}{{ a }}{{ b }}{{ varargs }}{{ kwargs }}{% endmacro %}{{ m(1) }}{{ m(*nums, **{'k': 1}) }}",
    "{% macro m(a) %}{{ a is defined }}{{ caller is defined }}{% endmacro %}{{ m() }}{{ m.name }}",
    "{% macro f(i) %}{{ i }}{{ f(i - 1) if i }}{% endmacro %}{{ f(100) }}",
    "{% filter indent(n, true)|upper %}a\nb{% endfilter %}{% block b %}{{ n }}{% endblock %}",
    "{% set range = 1 %}{{ range }}{% if zero %}{{ raise_exception('no') }}{% endif %}",
    # HTML
    "{{ odd|e|e }} {{ '<'|safe + '<' }} {{ '<'|safe ~ '<' }} {{ '<!-- <a> -->x &notin; &amp &#65;<br>'|striptags }}",
    "{% autoescape true %}{% for i in mixed %}{{ i }}{% endfor %}{{ odd }}{{ '<'|safe }}{% endautoescape %}{{ odd }}",
    "{{ 'See (www.a.io/x_(y)), <http://10.0.0.1:80>, ab.org. a.io a@b.co mailto:c@d.e http://[::1]/'|urlize }}",
    "{{ 'https://example.com/?a=1&b=2 HTTP://X.COM'|urlize(12, true, '_blank', 'me') }}",
]

# Jinja2 fails on these.
FAILING = [
    "{{ missing }}",
    "{% if missing %}{% endif %}",
    "{% for i in missing %}{% endfor %}",
    "{{ missing.a|default(1) }}",
    "{{ missing == 1 }}",
    "{{ [missing]|join }}",
    "{% for i in nil %}{% endfor %}",
    "{% for a, b in nums %}{% endfor %}",
    "{% for k in d %}{% do d.update(new=1) %}{% endfor %}",
    "{% for i in nums %}{{ loop.cycle() }}{% endfor %}",
    "{{ 1 < 'a' }}",
    "{{ mixed|sort }}",
    "{{ s + 1 }}",
    "{{ 1 / 0 }}",
    "{{ 1 in s }}",
    "{{ '%d' % s }}",
    "{{ '%s %s' % s }}",
    "{{ ', '.join(nums) }}",
    "{{ nums|select|length }}",
    "{{ {nums: 1} }}",
    "{% set d.b = 1 %}",
    "{% macro m(a) %}{% endmacro %}{{ m(1, 2) }}",
    "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
]
