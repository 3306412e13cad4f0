package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
)

// inputFlags are the values of -i, each FILE or NAME=FILE.
type inputFlags []string

func (f *inputFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP((*[]string)(f), "input", "i", nil,
		"read inputs from `[NAME=]FILE`: .npz, .npy, .safetensors or .pb (repeatable)")
}

func (f inputFlags) read(ports []skiff.Port) (map[string]*tensor.Tensor, error) {
	inputs := map[string]*tensor.Tensor{}
	for _, flag := range f {
		named, err := readInput(flag, ports)
		if err != nil {
			return nil, err
		}
		for _, n := range named {
			if inputs[n.Name] != nil {
				return nil, fmt.Errorf("input %q is given twice", n.Name)
			}
			inputs[n.Name] = n.Tensor
		}
	}
	return inputs, nil
}

func readInput(flag string, ports []skiff.Port) ([]tensorfile.Named, error) {
	name, path := splitInput(flag, ports)
	file, err := tensorfile.Read(path)
	if err != nil {
		return nil, err
	}
	single := len(file.Tensors) == 1
	switch {
	case name != "" && single:
		return []tensorfile.Named{{Name: name, Tensor: file.Tensors[0].Tensor}}, nil
	case name != "" && file.Get(name) != nil:
		return []tensorfile.Named{{Name: name, Tensor: file.Get(name)}}, nil
	case name != "":
		return nil, fmt.Errorf("%s holds %d arrays, and none is named %q", path, len(file.Tensors), name)
	case !single || file.Tensors[0].Name != "":
		return file.Tensors, nil
	}
	var needed []string
	for _, port := range ports {
		if !port.Optional || len(ports) == 1 {
			needed = append(needed, port.Name)
		}
	}
	if len(needed) != 1 {
		return nil, fmt.Errorf("%s doesn't name its array, and the model's inputs are %q: give -i NAME=%s",
			path, needed, path)
	}
	return []tensorfile.Named{{Name: needed[0], Tensor: file.Tensors[0].Tensor}}, nil
}

// splitInput allows for an equals sign in a name or in a path.
func splitInput(flag string, ports []skiff.Port) (name, path string) {
	if at := slices.IndexFunc(ports, func(p skiff.Port) bool { return strings.HasPrefix(flag, p.Name+"=") }); at >= 0 {
		return ports[at].Name, flag[len(ports[at].Name)+1:]
	}
	name, path, named := strings.Cut(flag, "=")
	if _, err := os.Stat(flag); err == nil || !named {
		return "", flag
	}
	return name, path
}
