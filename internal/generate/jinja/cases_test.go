package jinja

// caseVariables are those of [jinjaCases].
const caseVariables = `{
	"n": 5, "s": "héllo 😀", "xs": [3, 1, 2], "d": {"b": 1.0, "a": [null, true]}, "huge": 18446744073709551616,
	"messages": [
		{"role": "user", "content": "<b> & \"é\""},
		{"role": "assistant", "content": "Hi", "call": {"name": "f"}},
		{"role": "user", "content": "Bye"}
	]
}`

// fails stands for an error.
const fails = "(an error)"

// jinjaCases have what Jinja 3.1.6 gives under transformers, at the time [testNow]. The peer test checks that.
var jinjaCases = []struct{ source, want string }{
	// white space
	{`a  {{- ' b ' -}}  c`, `a b c`},
	{`{% for m in messages %}User: {{ m.role }}{%- endfor %}|A:`, `User: userUser: assistantUser: user|A:`},
	{"a\n  {% if true %}\n  b\n  {% endif %}\nc\n", "a\n  b\nc"},
	{"a\n  {%+ if true +%}\nb{% endif -%} \n c", "a\n  \nbc"},
	{"  {{ 1 }}\n  {# note #}\n  x {% set y = 1 %}\nz\n\n", "  1\n  x z\n"},
	{"a {#- note -#} b {#+ note +#}\nc{#-#} d", "ab \nc d"},
	{"a\r\nb\rc{{ 'd\r\ne' }}\r\n", "a\nb\ncd\ne"},
	{"{% if true %}  {% endif %}|{% if true %}\n  {% endif %}|", `  ||`},
	{
		"a\n  {% raw %}\n{{ x }} {% if %}\n  {% endraw %}\nb {%- raw -%} c {%- endraw -%} d",
		"a\n\n{{ x }} {% if %}\nbcd",
	},
	{`{{ {'a': {'b': 1}} }}{{ '}}' }}{{ 5 -}} }`, `{'a': {'b': 1}}}}5}`},
	{`{% if true: %}yes{% else: %}no{% endif %}`, `yes`},

	// literals
	{`{{ 'Turn ' "of " 'x' }}`, `Turn of x`},
	{
		`{{ ['a\r\n\t\\', '\x41\u00e9\U0001F600\101\0', '\q\'\"', '\é'] }}`,
		`['a\r\n\t\\', 'Aé😀A\x00', '\\q\'"', '\\xe9']`,
	},
	{`{{ [1_000, 0x1F, 0o17, 0b11, 00, 1e3, 1.5E-7, 1_0.2_5] }}`, `[1000, 31, 15, 3, 0, 1000.0, 1.5e-07, 10.25]`},
	{
		`{{ [1e16, 1e15, 0.0001, 0.00001, -0.0, 0.1 + 0.2, 1e22, 5e-324] }}`,
		`[1e+16, 1000000000000000.0, 0.0001, 1e-05, -0.0, 0.30000000000000004, 1e+22, 5e-324]`,
	},
	{
		`{{ (), (1,), (1, 2,), [1, 2,], {'a': 1,}, none, True, false }}`,
		`((), (1,), (1, 2), [1, 2], {'a': 1}, None, True, False)`,
	},
	{`{{ [[1, 2]].0.1 }}`, `2`},
	{
		`{{ ["it's", 'say "x"', 'both \' "', '\x7f\xa0\u200b😀'] }}`,
		`["it's", 'say "x"', 'both \' "', '\x7f\xa0\u200b😀']`,
	},
	{
		`{{ {1: 'a', 1.0: 'b', true: 'c', '1': 'd', (1, 2): 'e', none: 'f'} }}`,
		`{1: 'c', '1': 'd', (1, 2): 'e', None: 'f'}`,
	},

	// operators
	{`{{ 1 + 2 * 3 - 4 / 2 }} {{ 2 ** 3 ** 2 }} {{ -2 ** 2 }} {{ 2 ** -1 }} {{ true + true }}`, `5.0 64 4 0.5 2`},
	{`{{ -7 // 2 }} {{ -7 % 3 }} {{ 7 % -3 }} {{ -7.5 // 2 }} {{ -7.5 % 2 }} {{ 1 // 0.1 }}`, `-4 2 -2 -4.0 0.5 9.0`},
	{
		`{{ 2 ** 0.5 }} {{ 1e-7 ** -7 }} {{ 1.1 ** 30 }} {{ 10 ** -5 }}`,
		`1.4142135623730951 1.0000000000000003e+49 17.44940226888645 1e-05`,
	},
	{`{{ 1 ~ 2 * 3 ~ none ~ missing }} {{ 'a' + 'b' | upper }} {{ -n | abs }}`, `16None aB 5`},
	{`{{ 'ab' * 2 }} {{ 2 * [1] }} {{ (1,) + (2,) }} {{ 'a' * -1 }}|`, `abab [1, 1] (1, 2) |`},
	{`{{ 0 or '' or 'x' }} {{ 1 and [] and 2 }} {{ not 1 == 2 }}`, `x [] True`},
	{`{{ 1 < 2 < 2 }} {{ [1, 'a'] < [1, 'b'] }} {{ 1 == 1.0 == true }} {{ [1] == (1,) }}`, `False True True False`},
	{`{{ 'a' not in 'b' }} {{ 'b' in d }} {{ 2 in range(3) }} {{ 1 in missing }}`, `True True True False`},
	{`{{ 'a' if false }}|{{ 'a' if false else 'b' if false else 'c' }}`, `|c`},
	{`{{ 9007199254740993 == 9007199254740992.0 }} {{ huge > 1e19 }} {{ huge }}`, `False True 18446744073709551616`},
	{
		`{% set a = 'x' + 'y' %}{% set b = a + '1' %}{% set c = a + '2' %}{{ a, b, c, b + b }}`,
		`('xy', 'xy1', 'xy2', 'xy1xy1')`,
	},
	{`{{ '<a>' + '<b>' | safe + '"' }} {{ '<a>' ~ '<b>' | safe }} {{ '<' | e | e }}`, `&lt;a&gt;<b>&#34; <a><b> &lt;`},
	{`{{ 'a' + 1 }}`, fails},
	{`{{ 'a' + none }}`, fails},
	{`{{ 1 / 0 }}`, fails},
	{`{{ 'a' < 1 }}`, fails},
	{`{{ 1 in 'a' }}`, fails},

	// attributes, items and slices
	{
		`{{ s[1] }} {{ s[-1] }} {{ s[1:3] }} {{ s[::-1] }} {{ s[-3::-2] }} {{ s[9:] }} {{ s[99] }}|`,
		`é 😀 él 😀 olléh olh  |`,
	},
	{
		`{{ xs[1:] }} {{ xs[::-1] }} {{ xs[-9:9:2] }} {{ xs[2:1] }} {{ range(9)[2::3] }}`,
		`[1, 2] [2, 1, 3] [3, 2] [] range(2, 9, 3)`,
	},
	{
		`{{ d.b }} {{ d['a'] }} {{ d.z }}|{{ d.get('z', 0) }} {{ d.keys() }} {{ d.values() | list }}`,
		`1.0 [None, True] |0 dict_keys(['b', 'a']) [1.0, [None, True]]`,
	},
	{
		`{% set x = {'items': 1, 'pop': 2} %}{{ x['items'] }} {{ x.items() }} {{ x.pop is defined }}`,
		`1 dict_items([('items', 1), ('pop', 2)]) False`,
	},
	{
		`{{ s.title is defined }} {{ s.text is defined }} {{ none.a is defined }} {{ d.__class__ }}|`,
		`True False False |`,
	},
	{`{{ xs.index(2) }} {{ xs.count(1) }} {{ xs.copy() }} {{ d | attr('a') is defined }}`, `2 1 [3, 1, 2] False`},
	{`{{ xs.append(1) }}`, fails},
	{`{{ d.update({}) }}`, fails},
	{`{% set x = none %}{{ x[1:] }}`, fails},

	// undefined values
	{
		`{{ missing }}|{{ [missing] }} {{ missing | length }} {{ missing | list }} {{ missing == d.z }}`,
		`|[Undefined] 0 [] True`,
	},
	{
		`{{ missing is iterable, missing is sequence, missing is none, missing is string }}`,
		`(True, True, False, False)`,
	},
	{`{{ missing | default('a') }} {{ none | d('a') }} {{ '' | default('a', true) }}`, `a None a`},
	{`{{ missing.a }}`, fails},
	{`{{ missing + 'a' }}`, fails},
	{`{{ missing() }}`, fails},
	{`{{ missing | tojson }}`, fails},
	{`{{ missing | int }}`, fails},

	// scopes
	{`{% set a = 0 %}{% for x in xs %}{% if x == 1 %}{% set a = x %}{% endif %}{{ a }}{% endfor %}{{ a }}`, `0100`},
	{`{% if true %}{% set a = 1 %}{% endif %}{{ a }}{% for x in xs %}{% endfor %}{{ x }}`, `1`},
	{`{% for x in [1] %}[{{ n }}]{% endfor %}{% set n = 1 %}{{ n }}`, `[]1`},
	{`{% for x in [1] %}[{{ n }}]{% endfor %}{% if true %}{% set n = 1 %}{% endif %}{{ n }}`, `[5]1`},
	{`{% for x in xs %}{% set n = n + x %}{{ n }},{% endfor %}{{ n }}`, `8,6,7,5`},
	{`{% set ns = namespace({'a': 0}, b='') %}{% for x in xs %}{% set ns.a = ns.a + x %}{% endfor %}{{ ns.a }}`, `6`},
	{`{% set a, (b, c) = 1, 'xy' %}{{ a, b, c }}`, `(1, 'x', 'y')`},
	{`{% set ns = namespace() %}{% set ns.a, ns.b = 1, 2 %}{{ ns['a'], ns.b, ns.c }}`, `(1, 2, Undefined)`},
	{
		`{% with a = 1, n = n + 1 %}{% set b = 2 %}{{ a, n }}{% endwith %}{{ a, b, n }}`,
		`(1, 6)(Undefined, Undefined, 5)`,
	},
	{`{% set a | upper | trim %} x{% set b = 1 %} {% endset %}{{ a, b }}`, `('X', Undefined)`},
	{`{% filter upper | replace('A', n) %}abc{% endfilter %}`, `5BC`},
	{`{% generation %}a{% set b = 1 %}{% endgeneration %}{{ b }}`, `a`},
	{`[{{ self.GREETING }}{{ self['a'] }}] {{ self is defined, self is callable }}`, `[] (True, False)`},
	{`{% macro f() %}{{ self.a | default(1) }}{% endmacro %}{{ f() }}{% set self = 2 %}{{ self }}`, `12`},
	{`{{ self is iterable, self is sequence, self is sameas self, not self }}`, `(True, False, True, False)`},
	{`{{ self.a.b }}`, fails},
	{`{{ self | list }}`, fails},
	{`{% set d.a = 1 %}`, fails},
	{`{% set ns = namespace(_a=1) %}`, fails},
	{`{% set a, b = xs %}`, fails},

	// loops
	{
		`{% for x in xs %}{{ loop.index, loop.revindex0, loop.first, loop.last, loop.length }}{% endfor %}`,
		`(1, 2, True, False, 3)(2, 1, False, False, 3)(3, 0, False, True, 3)`,
	},
	{
		`{% for x in xs %}{{ loop.previtem }}<{{ loop.nextitem }}{{ loop.cycle('a', 'b') }} {% endfor %}`,
		`<1a 3<2b 1<a `,
	},
	{`{% for x in [1, 1, 2] %}{{ loop.changed(x) }}{% endfor %}`, `TrueFalseTrue`},
	{`{% for x in xs if x > 1 %}{{ loop.index }}/{{ loop.length }}:{{ x }} {% else %}none{% endfor %}`, `1/2:3 2/2:2 `},
	{`{% for x in missing %}a{% else %}none{% endfor %}`, `none`},
	{`{% for x in xs %}{% if x == 3 %}{% continue %}{% elif x == 2 %}{% break %}{% endif %}{{ x }}{% endfor %}`, `1`},
	{`{% for x in xs %}{% break %}{% else %}else{% endfor %}`, `else`},
	{`{% for x in xs %}{% for y in [] %}{% else %}{{ loop.index }}{% break %}{% endfor %}b{% endfor %}`, `1`},
	{`{% set ns = namespace(go=true) %}{% for x in xs if ns.go %}{{ x }}{% set ns.go = false %}{% endfor %}`, `3`},
	{
		`{% for k, v in d.items() %}{{ k }}={{ v }};{% endfor %}{% for c in 'é😀' %}{{ c }},{% endfor %}`,
		`b=1.0;a=[None, True];é,😀,`,
	},
	{
		`{% for x in [[1, [2]], 3] recursive %}{{ loop(x) if x is iterable else (x, loop.depth) }}{% endfor %}`,
		`(1, 2)(2, 3)(3, 1)`,
	},
	{`{% for x in none %}{% endfor %}`, fails},
	{`{% break %}`, fails},
	{`{% for x in xs %}{% generation %}{% break %}{% endgeneration %}{% endfor %}`, fails},
	{`{% for x in xs %}{% set loop = 1 %}{% endfor %}`, fails},

	// macros
	{
		`{% macro f(a, b=a + 1, c=none) %}{{ a, b, c }}{% endmacro %}{{ f(1) }}{{ f(1, c=3) }}{{ f(*xs) }}`,
		`(1, 2, None)(1, 2, 3)(3, 1, 2)`,
	},
	{`{% macro f(n) %}[{{ n }}]{% endmacro %}{{ f() }}{{ f(**{'n': 2}) | length }}`, `[]3`},
	{`{% macro f(a) %}{{ varargs, kwargs }}{% endmacro %}{{ f(1, 2, z=3, y=4) }}`, `((2,), {'z': 3, 'y': 4})`},
	{`{% macro f(n) %}{{ n }}{{ f(n - 1) if n }}{% endmacro %}{{ f(3) }}`, `3210`},
	{`{% macro f() %}{{ a }}{{ x }}{% endmacro %}{% set a = 1 %}{% for x in xs %}{{ f() }}{% endfor %}`, `111`},
	{`{% macro f() %}<{{ caller(1) }}>{% endmacro %}{% call(a, b=2) f() %}{{ a, b, n }}{% endcall %}`, `<(1, 2, 5)>`},
	{`{% macro f() %}{{ caller is defined }}{% endmacro %}{{ f() }}`, `False`},
	{`{% macro f() %}{% endmacro %}{{ f(1) }}`, fails},
	{`{% macro f(a) %}{% endmacro %}{{ f(1, a=2) }}`, fails},
	{`{% macro f() %}{% endmacro %}{% call f() %}{% endcall %}`, fails},

	// methods of strings
	{
		`{{ ' a b  c '.split(), ' a b  c '.split(none, 1), ' a b  c '.rsplit(maxsplit=1) }}`,
		`(['a', 'b', 'c'], ['a', 'b  c '], [' a b', 'c'])`,
	},
	{
		`{{ 'a: b: c'.split(': ', 1), 'a::b'.split(':'), 'aaa'.rsplit('aa'), ''.split(',') }}`,
		`(['a', 'b: c'], ['a', '', 'b'], ['a', ''], [''])`,
	},
	{
		`{{ 'a=b=c'.partition('='), 'a=b=c'.rpartition('='), 'a'.rpartition('=') }}`,
		`(('a', '=', 'b=c'), ('a=b', '=', 'c'), ('', '', 'a'))`,
	},
	{`{{ 'a\r\nb\x0bc\n\n'.splitlines(), 'a\r\nb'.splitlines(true) }}`, `(['a', 'b', 'c', ''], ['a\r\n', 'b'])`},
	{`{{ '\x1c\u3000a\xa0'.strip(), 'xyaxy'.lstrip('yx'), 'a</t>'.rstrip('</>') }}`, `('a', 'axy', 'a</t')`},
	{
		`{{ 'abab'.replace('a', 'é', 1), 'aé'.replace('', '-'), 'ab'.removeprefix('a'), 'ab'.removesuffix('a') }}`,
		`('ébab', '-a-é-', 'b', 'ab')`,
	},
	{
		`{{ s.find('l'), s.rfind('l'), s.find('l', 3), s.count('l'), s.find('', 99), s.index('😀') }}`,
		`(2, 3, 3, 2, -1, 6)`,
	},
	{`{{ s.startswith(('x', 'hé')), s.endswith('l', 0, 3), s.startswith('') }}`, `(True, True, True)`},
	{
		`{{ 'straße ǆ'.upper(), 'ΟΔΟΣ İ'.lower(), 'ǆA b'.capitalize(), 'ßa'.casefold(), 'aB1'.swapcase() }}`,
		`('STRASSE Ǆ', 'οδος i̇', 'ǅa b', 'ssa', 'Ab1')`,
	},
	{
		`{{ "it's a-b".title(), "it's a-b" | title, 'Ab Cd'.istitle(), 'a1'.islower(), '1'.isupper() }}`,
		`("It'S A-B", "It's A-B", True, True, False)`,
	},
	{
		`{{ 'é'.center(4, '*'), 'ab'.center(5), 'a'.ljust(3), 'a'.rjust(3, '0'), '-1'.zfill(4) }}`,
		`('*é**', '  ab ', 'a  ', '00a', '-001')`,
	},
	{
		`{{ '12'.isdigit(), ''.isdigit(), 'é'.isalpha(), 'a1'.isalnum(), ' '.isspace(), 'é'.isascii() }}`,
		`(True, False, True, True, True, False)`,
	},
	{`{{ '-'.join(['a', 'b']), '-'.join(d) }}`, `('a-b', 'b-a')`},
	{`{{ 'Ꭰꭰ'.casefold() }}`, `ᎠᎠ`},
	{`{{ '-'.join(xs) }}`, fails},
	{`{{ 'a'.split('') }}`, fails},

	// formats
	{
		`{{ '<%s>' % s }} {{ '%s %r %d%%' % (none, 'a', 2.9) }} {{ '%(a)s' % d }} {{ '%s' % xs }}`,
		`<héllo 😀> None 'a' 2% [None, True] [3, 1, 2]`,
	},
	{
		`{{ '%5s|%-5s|%.2s|%05d|%+.3d|%#x|%c' % ('é', 'a', 'abc', -42, 7, 255, 233) }}`,
		`    é|a    |ab|-0042|+007|0xff|é`,
	},
	{
		`{{ '%.2f %e %g %g %10.3G' % (2.675, 1234.5, 1e-5, 100000, 1e20) }} {{ '%s-%s' | format(1, 2) }}`,
		`2.67 1.234500e+03 1e-05 100000      1E+20 1-2`,
	},
	{
		`{{ '{} {} {{}} {a}'.format(1, 'b', a=[1]) }} {{ '{1}{0!r}{0[0]}{x.a}'.format('ab', 2, x=d) }}`,
		`1 b {} [1] 2'ab'a[None, True]`,
	},
	{
		`{{ '{:*^7}|{:>4}|{:04d}|{:,}|{:#b}|{:{}}|'.format('é', 'a', -5, 1234567, 5, 1, 3) }}`,
		`***é***|   a|-005|1,234,567|0b101|  1|`,
	},
	{
		`{{ '{:.2f} {:.1%} {:.3} {:.3} {:8} {:e}'.format(1, 0.256, 100.0, 1.0, 1.5, 10) }}`,
		`1.00 25.6% 1e+02 1.0      1.5 1.000000e+01`,
	},
	{`{{ strftime_now('%d %b %Y, %A %-d %B, %H:%M:%S %p %j%%') }}`, `07 Mar 2025, Friday 7 March, 14:05:09 PM 066%`},
	{`{{ '%s %s' % 1 }}`, fails},
	{`{{ 'a' % 1 }}`, fails},
	{`{{ '{} {}'.format(1) }}`, fails},

	// tojson
	{`{{ messages[0] | tojson }}`, `{"role": "user", "content": "<b> & \"é\""}`},
	{`{{ d | tojson(indent=2) }}`, "{\n  \"b\": 1.0,\n  \"a\": [\n    null,\n    true\n  ]\n}"},
	{
		`{{ [[], {}, [1]] | tojson(indent=0) }} {{ d | tojson(separators=(',', ':'), sort_keys=true) }}`,
		"[\n[],\n{},\n[\n1\n]\n] {\"a\":[null,true],\"b\":1.0}",
	},
	{
		`{{ '<é😀>\x7f\x01\n"\\' | tojson }} {{ 'é😀\x7f' | tojson(ensure_ascii=true) }}`,
		"\"<é😀>\x7f\\u0001\\n\\\"\\\\\" \"\\u00e9\\ud83d\\ude00\\u007f\"",
	},
	{
		`{{ {1: 1.0, none: 1e100, false: (1,), 1.5: huge} | tojson }}`,
		`{"1": 1.0, "null": 1e+100, "false": [1], "1.5": 18446744073709551616}`,
	},
	{`{{ d.items() | tojson }}`, fails},

	// filters
	{
		`{{ 'a\n\nb\n' | indent }}|{{ 'a\n\nb' | indent('>', true, true) }}|{{ ' a ' | trim }}{{ 1 | center(3) }}`,
		"a\n\n    b\n|>a\n>\n>b|a 1 ",
	},
	{
		`{{ 'one two three four' | truncate(12) }} {{ 'one two three four' | truncate(9, true, '…', 0) }}`,
		`one two... one two …`,
	},
	{
		`{{ '3.9' | int, 'x' | int(7), '0x1f' | int(base=16), ' 1_0 ' | int, '٤٢' | int, none | int }}`,
		`(3, 7, 31, 10, 42, 0)`,
	},
	{
		`{{ '1e3' | float, 'x' | float, 2 | float, 2.5 | round, 2.675 | round(2), 2.1 | round(0, 'ceil') }}`,
		`(1000.0, 0.0, 2.0, 2.0, 2.67, 3.0)`,
	},
	{
		`{{ xs | first, xs | last, s | last, [] | first, s | length, xs | sum, s | wordcount }}`,
		`(3, 2, '😀', Undefined, 7, 6, 1)`,
	},
	{
		`{{ xs | reverse | list, s | reverse, xs | join('-'), messages | join(',', 'role') }}`,
		`([2, 1, 3], '😀 olléh', '3-1-2', 'user,assistant,user')`,
	},
	{
		`{{ xs | sort, ['b', 'A', 'a'] | sort(reverse=true), ['b', 'C'] | max, xs | min }}`,
		`([1, 2, 3], ['b', 'A', 'a'], 'C', 1)`,
	},
	{`{{ messages | sort(attribute='role,content') | map(attribute='content') | list }}`, `['Hi', '<b> & "é"', 'Bye']`},
	{
		`{{ {'b': 1, 'C': 0} | dictsort, {'b': 1, 'C': 0} | dictsort(by='value'), d | items | list }}`,
		`([('b', 1), ('C', 0)], [('C', 0), ('b', 1)], [('b', 1.0), ('a', [None, True])])`,
	},
	{
		`{{ ['a', 'A', 1, 1.0] | unique | list, xs | map('string') | map('replace', '1', 'x') | list }}`,
		`(['a', 1], ['3', 'x', '2'])`,
	},
	{`{{ messages | map(attribute='call.name', default='-') | list }}`, `['-', 'f', '-']`},
	{
		`{{ xs | select('odd') | list, xs | reject('>', 1) | list, [0, 1] | select | list, none | select | list }}`,
		`([3, 1], [1], [1], [])`,
	},
	{`{{ messages | selectattr('role', 'equalto', 'user') | rejectattr('x') | list | length }}`, `2`},
	{`{% for g in messages | groupby('role') %}{{ g.grouper }}{{ g.list | length }}{% endfor %}`, `assistant1user2`},
	{
		`{{ xs | batch(2, 0) | list, xs | slice(2) | list, xs | slice(2, 0) | list }}`,
		`([[3, 1], [2, 0]], [[3, 1], [2]], [[3, 1], [2, 0]])`,
	},
	{`{% set g = xs | select %}{{ g | first, g | list, g | list, true if g }}`, `(3, [1, 2], [], True)`},
	{`{{ xs | select | length }}`, fails},
	{`{{ xs | select | last }}`, fails},

	// tests
	{
		`{{ 1 is number, true is number, true is integer, 1.0 is float, s is sequence, d is mapping }}`,
		`(True, True, False, True, True, True)`,
	},
	{
		`{{ 6 is divisibleby 3, 1 is not in xs, 0 is false, none is sameas none, 2 is even, 'a' is lower }}`,
		`(True, False, False, True, True, True)`,
	},
	{`{{ range is callable, 'trim' is filter, 'x' is test, xs | select is sequence }}`, `(True, True, False, False)`},
	{`{% if false %}{{ 1 | nothing }}{% endif %}{{ 1 | nothing if false }}ok`, `ok`},
	{`{% for x in [] %}{{ 1 | nothing }}{% endfor %}`, fails},

	// syntax errors
	{`{% if true %}`, fails},
	{`{% endif %}`, fails},
	{`{{ 1 + }}`, fails},
	{`{{ (1 }}`, fails},
	{`{{ 'a }}`, fails},
	{`{# a`, fails},
	{`{{ 012 }}`, fails},
	{`{% nothing %}`, fails},
	{`{% macro f(a=1, b) %}{% endmacro %}`, fails},
}
