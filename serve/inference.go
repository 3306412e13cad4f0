package serve

import (
	"context"
	"net/http"
	"slices"
	"strconv"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/base/version"
	"github.com/skiff/skiff/internal/protocol/inference"
	"github.com/skiff/skiff/tensor"
)

// modelVersion is the one that every model has.
const modelVersion = "1"

func (x *exchange) live() error { return x.reply(object{"live": true}) }

func (x *exchange) ready() error { return x.readiness(object{}) }

func (x *exchange) readiness(body object) error {
	ready := !x.draining.Load()
	body["ready"] = ready
	if !ready {
		return x.replyWith(http.StatusServiceUnavailable, body)
	}
	return x.reply(body)
}

func (x *exchange) serverMetadata() error {
	return x.reply(object{"name": "skiff", "version": version.String(), "extensions": []string{"binary_tensor_data"}})
}

func (x *exchange) modelNames() error {
	return x.reply(object{"models": append([]string{}, x.names...)})
}

// pathModel returns the model that the path names.
func (x *exchange) pathModel(a ability) (*served, error) {
	m, err := x.model(x.r.PathValue("model"), a)
	if given := x.r.PathValue("version"); err == nil && given != "" && given != modelVersion {
		return nil, refusal(http.StatusNotFound, "the model %q has no version %.40q, only %s",
			m.name, given, modelVersion)
	}
	return m, err
}

func (x *exchange) modelReady() error {
	m, err := x.pathModel(exists)
	if err != nil { // which would tell the models' names to one who has no key
		return refusal(http.StatusNotFound, "there is no such model or version")
	}
	return x.readiness(object{"name": m.name})
}

func (x *exchange) modelMetadata() error {
	m, err := x.pathModel(exists)
	if err != nil {
		return err
	}
	var inputs, outputs []skiff.Port
	if m.Network != nil {
		inputs = m.Network.Inputs()
		outputs = m.Network.Outputs()
	}
	return x.reply(object{
		"name":     m.name,
		"versions": []string{modelVersion},
		"platform": "skiff",
		"inputs":   tensorsOf(inputs),
		"outputs":  tensorsOf(outputs),
	})
}

// carried returns the ports that the protocol has a datatype for.
func carried(ports []skiff.Port) []skiff.Port {
	return slices.DeleteFunc(ports, func(p skiff.Port) bool { return inference.Datatype(p.DType) == "" })
}

func tensorsOf(ports []skiff.Port) []object {
	list := []object{}
	for _, p := range carried(ports) {
		shape := append([]int{}, p.Shape.Dims()...)
		if p.AnyRank { // the protocol cannot say that
			shape = []int{-1}
		}
		list = append(list, object{"name": p.Name, "datatype": inference.Datatype(p.DType), "shape": shape})
	}
	return list
}

func (x *exchange) infer() error {
	m, err := x.pathModel(infers)
	if err != nil {
		return err
	}
	var response *inference.Response
	// Decoding waits its turn too, since tensors can take several times the bytes of their JSON.
	err = x.run(m, func() error {
		request, err := inference.Parse(x.body, x.r.Header.Get(inference.HeaderLength), x.account)
		if err != nil {
			return badRequest("%w", err)
		}
		if err := chooseOutputs(request, m.Network); err != nil {
			return err
		}
		results, err := runTensors(x.ctx, m.Network, request.Inputs)
		if err != nil {
			return err
		}
		response, err = request.Respond(m.name, modelVersion, results)
		if err != nil {
			return badRequest("%w", err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if !response.HasBinary() {
		return x.write(http.StatusOK, "application/json", response.Write)
	}
	x.w.Header().Set(inference.HeaderLength, strconv.Itoa(response.JSONLength()))
	return x.write(http.StatusOK, "application/octet-stream", response.Write)
}

// chooseOutputs checks those that a request names, or gives it all.
func chooseOutputs(request *inference.Request, network *skiff.Model) error {
	var names []string
	for _, port := range carried(network.Outputs()) {
		names = append(names, port.Name)
	}
	for i, wanted := range request.Outputs {
		if !slices.Contains(names, wanted.Name) {
			return badRequest("the model has no output %.80q that the protocol can carry: it has %q",
				wanted.Name, names)
		}
		if slices.ContainsFunc(request.Outputs[:i], func(w inference.Wanted) bool { return w.Name == wanted.Name }) {
			return badRequest("the output %q is asked for twice", wanted.Name)
		}
	}
	if len(request.Outputs) == 0 {
		for _, name := range names {
			request.Outputs = append(request.Outputs, inference.Wanted{Name: name, Binary: request.Binary})
		}
	}
	return nil
}

// runTensors leaves out the outputs that are no tensors, such as a classifier's maps.
func runTensors(
	ctx context.Context, network *skiff.Model, inputs map[string]*tensor.Tensor,
) (map[string]*tensor.Tensor, error) {
	values := map[string]skiff.Value{}
	for name, t := range inputs {
		values[name] = t
	}
	outputs, err := network.RunValues(ctx, values)
	results := map[string]*tensor.Tensor{}
	for name, v := range outputs {
		results[name], _ = v.(*tensor.Tensor)
	}
	return results, err
}
