package task

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/internal/trainable"
	"github.com/skiff/skiff/internal/tuning"
)

// Merge adds a LoRA adapter to the weights of the model that it names, and writes a whole checkpoint that needs
// neither of them. The folder must be new, or empty, or hold only an earlier result of Merge or of [Tune].
func Merge(ctx context.Context, adapter, folder string, options ...Option) error {
	result := tuning.Folder(folder)
	if err := result.Check(); err != nil {
		return err
	}
	site, _, err := locate.With(ctx, adapter, options)
	if err != nil {
		return err
	}
	if !site.HasAdapter() {
		return fmt.Errorf("%s is not an adapter: it has no adapter_config.json", adapter)
	}
	if result.Holds(adapter) || result.Holds(site.String()) {
		return fmt.Errorf("%s holds the adapter or its model, which would be replaced: choose another folder", folder)
	}
	source, err := site.Source(ctx)
	if err != nil {
		return err
	}
	merged, err := trainable.Read(source)
	if err != nil {
		return err
	}
	defer merged.Close()
	files := tuning.Files{}
	if err := addCheckpoint(ctx, files, ".", merged); err != nil {
		return err
	}
	carried, err := companionsOf(ctx, site)
	if err != nil {
		return err
	}
	addAll(files, ".", carried)
	release, err := result.Claim()
	if err != nil {
		return err
	}
	defer release()
	return result.Write(files)
}

// companionsOf returns the files that go with a network.
func companionsOf(ctx context.Context, site *locate.Site) (map[string][]byte, error) {
	carried := map[string][]byte{}
	files := &settingsReader{ctx: ctx, site: site}
	modules := files.savedModel().modules
	var network struct{ Architectures []string }
	files.read("config.json", &network, false)
	classifies := strings.HasSuffix(strings.Join(network.Architectures, ""), "ForSequenceClassification")
	pools := slices.ContainsFunc(modules, func(m module) bool { return m.is("Pooling") })
	if modules != nil && (!classifies || !pools) { // a classifier may have been made from an embedder
		files.checkTransformer(modules)
		if files.err == nil {
			files.err = carryModules(ctx, site, modules, carried)
		}
	}
	return carried, cmp.Or(
		files.err,
		carryTokenizer(ctx, site, ".", carried),
		carry(ctx, site, ".", carried, "preprocessor_config.json", "processor_config.json"),
	)
}
