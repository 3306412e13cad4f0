package task

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"

	"github.com/skiff/skiff/hub"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/checkpoint"
	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/internal/trainable"
	"github.com/skiff/skiff/internal/tuning"
)

// adapterFolder is the subfolder of a result that has its adapter.
const adapterFolder = "adapter"

// carry reads those of some files that a site has, and keeps them under a folder's name. Offline, it
// passes over one that the cache knows nothing of: Python, which filled the cache, had no use for it.
func carry(ctx context.Context, site *locate.Site, folder string, into map[string][]byte, names ...string) error {
	for _, name := range names {
		file, err := site.Companion(ctx, name)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, hub.ErrNotCached) {
			continue
		}
		if err == nil {
			into[path.Join(folder, name)], err = readTokenizerFile(file)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// carryTokenizer also takes the other files that go with a network.
func carryTokenizer(ctx context.Context, site *locate.Site, folder string, into map[string][]byte) error {
	err := carry(ctx, site, folder, into, "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json",
		"added_tokens.json", "chat_template.jinja", generationFile)
	if err != nil || into[path.Join(folder, "tokenizer.json")] != nil {
		return err
	}
	return carry(ctx, site, folder, into, "vocab.txt", "vocab.json", "merges.txt")
}

// carryModules takes the files of sentence-transformers, but for the network's.
func carryModules(ctx context.Context, site *locate.Site, modules []module, into map[string][]byte) error {
	names := []string{"modules.json", "config_sentence_transformers.json"}
	for _, m := range modules[1:] {
		if path.Clean(m.Path) != "." {
			names = append(names, path.Join(m.Path, checkpoint.Config))
		}
		if m.is("Dense") {
			names = append(names, path.Join(m.Path, checkpoint.Weights))
		}
	}
	err := carry(ctx, site, ".", into, names...)
	for _, name := range transformerFiles {
		name = path.Join(modules[0].Path, name)
		err = cmp.Or(err, carry(ctx, site, ".", into, name))
		if into[name] != nil {
			break
		}
	}
	return err
}

// carryModules writes some for a model that has none, so that its pooling is stated.
func (r *tuner) carryModules(ctx context.Context, saved savedModel) error {
	if saved.modules != nil {
		return carryModules(ctx, r.site, saved.modules, r.carried)
	}
	type object = map[string]any
	var modules []object
	for i, m := range []module{{"", "Transformer"}, {"1_Pooling", "Pooling"}, {"2_Normalize", "Normalize"}} {
		kind := "sentence_transformers.models." + m.Type
		modules = append(modules, object{"idx": i, "name": fmt.Sprint(i), "path": m.Path, "type": kind})
	}
	pooling := object{"word_embedding_dimension": r.learner.Width(), "include_prompt": !r.recipe.skipsPrompt}
	for _, mode := range poolingModes {
		pooling[mode.flag] = slices.Contains(r.recipe.pooling, mode.pool)
	}
	transformer := object{"max_seq_length": r.recipe.maxTokens, "do_lower_case": r.recipe.lowerCase}
	if r.recipe.overrides != nil {
		transformer["tokenizer_args"] = r.recipe.overrides
	}
	for name, contents := range map[string]any{
		"modules.json": modules, "1_Pooling/config.json": pooling, transformerFiles[0]: transformer,
	} {
		r.added[name], _ = json.MarshalIndent(contents, "", "  ") // plain values cannot fail
	}
	return nil
}

// addCheckpoint adds the config and the weights, with any adapter merged.
func addCheckpoint(ctx context.Context, files tuning.Files, folder string, c *trainable.Checkpoint) error {
	weights, err := c.Weights(ctx)
	if err != nil {
		return err
	}
	files.Add(path.Join(folder, checkpoint.Config), c.Config())
	files.AddTensors(path.Join(folder, checkpoint.Weights), weights)
	return nil
}

func addAll(files tuning.Files, folder string, contents map[string][]byte) {
	for name, data := range contents {
		files.Add(path.Join(folder, name), data)
	}
}

func (r *tuner) save(ctx context.Context) error {
	files := tuning.Files{}
	files.AddJSON("tuning.json", r.result)
	files.Add("loss.svg", tuning.Plot(r.result.Losses))
	if r.source.IsGGUF() { // whose weights cannot be merged, so the folder is the adapter
		if err := r.addAdapter(ctx, files, "."); err != nil {
			return err
		}
		return r.folder.Write(files)
	}
	addAll(files, ".", r.carried)
	addAll(files, ".", r.added)
	err := cmp.Or(addCheckpoint(ctx, files, r.subfolder, r.learner.Checkpoint), r.addDense(ctx, files))
	if err == nil && r.lora != nil {
		err = r.addAdapter(ctx, files, adapterFolder)
	}
	if err != nil {
		return err
	}
	return r.folder.Write(files)
}

func (r *tuner) addDense(ctx context.Context, files tuning.Files) error {
	for i, d := range r.dense {
		if !d.IsTrained {
			continue
		}
		weights, err := d.Weights(ctx)
		if err != nil {
			return err
		}
		files.AddTensors(path.Join(r.recipe.dense[i].folder, checkpoint.Weights), weights)
	}
	return nil
}

func (r *tuner) addAdapter(ctx context.Context, files tuning.Files, folder string) error {
	base, revision := r.site.NameAsBase()
	config, weights, err := r.learner.Adapter(ctx, filepath.ToSlash(base), revision)
	if err != nil {
		return err
	}
	files.Add(path.Join(folder, checkpoint.Adapter), config)
	files.AddTensors(path.Join(folder, checkpoint.AdapterWeights), weights)
	addAll(files, folder, r.carried) // sentence-transformers looks for them nowhere else
	addAll(files, folder, r.added)
	if r.job == format.Classifying { // for its labels
		files.Add(path.Join(folder, checkpoint.Config), r.learner.Config())
	}
	return nil
}
