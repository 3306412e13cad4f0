package serve

func (x *exchange) card(name string) object {
	return object{"id": name, "object": "model", "created": x.started.Unix(), "owned_by": "skiff"}
}

func (x *exchange) listModels() error {
	cards := []object{}
	for _, name := range x.names {
		cards = append(cards, x.card(name))
	}
	return x.reply(object{"object": "list", "data": cards})
}

func (x *exchange) showModel() error {
	if x.r.PathValue("model") == "" {
		return x.listModels()
	}
	m, err := x.pathModel(exists)
	if err != nil {
		return err
	}
	return x.reply(x.card(m.name))
}
