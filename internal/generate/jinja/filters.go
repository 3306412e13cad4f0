package jinja

import "strings"

var filters map[string]builtin

func defineFilters() {
	filters = map[string]builtin{
		"default": defaultFilter,
		"d":       defaultFilter,
		"attr":    attrFilter,
		"tojson":  tojsonFilter,

		"abs":   absFilter,
		"int":   intFilter,
		"float": floatFilter,
		"round": roundFilter,

		"string":      stringFilter,
		"safe":        safeFilter,
		"escape":      escapeFilter,
		"e":           escapeFilter,
		"forceescape": forceescapeFilter,
		"lower":       caseBuiltin(allLower),
		"upper":       caseBuiltin(allUpper),
		"capitalize":  caseBuiltin(capitalized),
		"title":       titleFilter,
		"trim":        trimFilter,
		"replace":     replaceFilter,
		"format":      formatFilter,
		"center":      centerFilter,
		"indent":      indentFilter,
		"truncate":    truncateFilter,
		"wordcount":   wordcountFilter,

		"length":     lengthFilter,
		"count":      lengthFilter,
		"list":       listFilter,
		"items":      itemsFilter,
		"first":      firstFilter,
		"last":       lastFilter,
		"reverse":    reverseFilter,
		"join":       joinFilter,
		"sum":        sumFilter,
		"map":        mapFilter,
		"select":     selectFilter(true),
		"reject":     selectFilter(false),
		"selectattr": selectattrFilter(true),
		"rejectattr": selectattrFilter(false),
		"batch":      batchFilter,
		"slice":      sliceFilter,

		"sort":     sortFilter,
		"dictsort": dictsortFilter,
		"groupby":  groupbyFilter,
		"unique":   uniqueFilter,
		"min":      extremeFilter("<"),
		"max":      extremeFilter(">"),
	}
	for _, name := range strings.Fields("filesizeformat pprint random striptags urlencode urlize wordwrap xmlattr") {
		filters[name] = lacking("filter")
	}
}

func (r *renderer) applyFilter(name string, subject any, args arguments) any {
	r.step(2)
	filter := filters[name]
	if filter == nil {
		fail("there is no filter %.40q", name)
	}
	args.callee = name
	return filter(r, subject, args)
}

func defaultFilter(_ *renderer, subject any, args arguments) any {
	values := args.bind(optional("default_value", str{}), optional("boolean", false))
	if isUndefined(subject) || isTrue(values[1]) && !isTrue(subject) {
		return values[0]
	}
	return subject
}

func attrFilter(r *renderer, subject any, args arguments) any {
	name := wantStr(args.bind(required("name"))[0]).text
	requireDefined(subject)
	if value, ok := r.pythonAttribute(subject, name); ok {
		return value
	}
	return undefined{name: name, owner: typeName(subject)}
}
