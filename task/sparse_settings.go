package task

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

var fillMask = transformerTask{"fill-mask", "logits", "token_embeddings"}

// sparseRoutes reads the files that sentence-transformers' SparseEncoder does.
func (s *settingsReader) sparseRoutes(saved savedModel) map[string]*sparseRoute {
	switch {
	case saved.modules == nil:
		return map[string]*sparseRoute{"": s.plainSparseRoute()}
	case saved.Kind != "SparseEncoder":
		s.refusef("it is a %.60s, which gives no sparse vectors: want a SparseEncoder", saved.Kind)
		return nil
	case len(saved.modules) == 1 && (saved.modules[0].is("Router") || saved.modules[0].is("Asym")):
		return s.router(saved.modules[0])
	}
	return map[string]*sparseRoute{"": s.sparseRoute(saved.modules)}
}

// plainSparseRoute is for a model with no modules.json.
func (s *settingsReader) plainSparseRoute() *sparseRoute {
	var network struct {
		Classes []string `json:"architectures"`
	}
	s.read("config.json", &network, false)
	isMaskedLM := func(class string) bool { return strings.HasSuffix(class, "ForMaskedLM") }
	if !slices.ContainsFunc(network.Classes, isMaskedLM) {
		s.refusef("it gives no sparse vectors: want a SparseEncoder, or a masked language model")
	}
	s.refuseChatTemplate()
	route := &sparseRoute{site: s.site}
	route.maxTokens = route.limit(s)
	return route
}

// router reads a module that has one list of modules for queries, and another for documents.
func (s *settingsReader) router(m module) map[string]*sparseRoute {
	var config struct {
		Types      map[string]string
		Structure  map[string][]string
		Parameters struct {
			Default  string  `json:"default_route"`
			Mappings members `json:"route_mappings"`
		}
	}
	file := path.Join(m.Path, "router_config.json")
	if s.find(file, false) == nil {
		file = path.Join(m.Path, "config.json") // its name in earlier versions
	}
	s.read(file, &config, true)
	if len(config.Parameters.Mappings) > 0 {
		s.refusef("%s: the setting route_mappings is not supported", file)
	}
	if len(config.Structure) != 2 || config.Structure[queryPrompt] == nil || config.Structure[documentPrompt] == nil {
		s.refusef("%s: this structure is not supported: want the routes query and document", file)
		return nil
	}
	routes := map[string]*sparseRoute{}
	for _, name := range []string{queryPrompt, documentPrompt} {
		var modules []module
		for _, folder := range config.Structure[name] {
			modules = append(modules, module{Path: path.Join(m.Path, folder), Type: config.Types[folder]})
		}
		routes[name] = s.sparseRoute(modules)
	}
	routes[""] = routes[config.Parameters.Default]
	if routes[""] == nil {
		s.refusef("%s: the default_route %.60q is not supported: want query or document",
			file, config.Parameters.Default)
	}
	return routes
}

func (s *settingsReader) sparseRoute(modules []module) *sparseRoute {
	isTransformer := func(m module) bool { return m.is("Transformer") || m.is("MLMTransformer") }
	switch {
	case len(modules) == 1 && modules[0].is("SparseStaticEmbedding"):
		return s.tableRoute(modules[0])
	case len(modules) == 2 && isTransformer(modules[0]) && modules[1].is("SpladePooling"):
		return s.spladeRoute(modules[0], modules[1])
	}
	var names []string
	for _, m := range modules {
		names = append(names, m.Type)
	}
	s.refusef("the modules %.400s are not supported: want a Transformer and SpladePooling, or a SparseStaticEmbedding",
		strings.Join(names, ", "))
	return nil
}

func (s *settingsReader) spladeRoute(transformer, pooler module) *sparseRoute {
	route := &sparseRoute{pooling: s.spladePooling(pooler)}
	inner := s.within(transformer)
	route.site = inner.site
	route.textSettings = inner.textSettings(savedModel{modules: []module{transformerAtRoot}}, fillMask)
	route.maxTokens = route.limit(inner)
	inner.refuseAdapter()
	s.err = inner.err
	return route
}

func (s *settingsReader) spladePooling(m module) spladePooling {
	config := struct {
		Strategy   string `json:"pooling_strategy"`
		Activation string `json:"activation_function"`
	}{"max", "relu"}
	file := path.Join(m.Path, "config.json")
	s.read(file, &config, false)
	if config.Strategy != "max" && config.Strategy != "sum" {
		s.refusef("%s: the pooling_strategy %.60q is not supported", file, config.Strategy)
	}
	if config.Activation != "relu" && config.Activation != "log1p_relu" {
		s.refusef("%s: the activation_function %.60q is not supported", file, config.Activation)
	}
	return spladePooling{sums: config.Strategy == "sum", logsTwice: config.Activation == "log1p_relu"}
}

// tableRoute reads a module that has a fixed weight for each token, and no network.
func (s *settingsReader) tableRoute(m module) *sparseRoute {
	var config struct{ Path string }
	file := path.Join(m.Path, "config.json")
	s.read(file, &config, false)
	if strings.HasSuffix(config.Path, ".json") {
		s.refusef("%s: the setting path is not supported: save the model again with sentence-transformers", file)
	}
	route := &sparseRoute{tableFile: new(s.moduleWeights(m))}
	inner := s.within(m)
	route.site = inner.site
	route.noSpecialTokens = true
	var tokens struct {
		Most float64 `json:"model_max_length"`
	}
	inner.read("tokenizer_config.json", &tokens, false)
	route.maxTokens = cmp.Or(limit(tokens.Most), noLimit)
	s.err = inner.err
	return route
}
