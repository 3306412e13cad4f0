// Package task does whole jobs on raw text, images and audio, with a model's own
// tokenizer and settings.
//
// Each job is a type. Its constructor takes a model's name, or "" for a default model.
//
//   - Texts to vectors: [Embedder] and [SparseEmbedder]. [Reranker] orders texts for a query.
//   - Texts to labels: [TextClassifier], [ZeroShotClassifier] and [PairClassifier].
//   - Parts of a text: [EntityFinder] and [Answerer].
//   - New text: [Generator], with [Chat] for conversations and [Extract] for Go values.
//   - Speech: [Transcriber].
//   - Images: [ImageClassifier], [ZeroShotImageClassifier], [ImageEmbedder], [Detector] and [OCR].
//
// [Tune] fine-tunes a model on your own examples.
//
// A model's name is a folder, a model's file with its other files beside it, or
// hf:ORG/NAME[@REVISION][/FILE or :QUANT] for one that package hub fetches. A GGUF
// file holds its own tokenizer and settings, and nothing beside it is read. With [WithFS],
// the name is a path in a file system such as an [embed.FS].
package task

import (
	"io/fs"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/hub"
	"github.com/skiff/skiff/internal/locate"
)

// Option is a setting of a task.
type Option func(*locate.Settings)

// WithModelOptions loads the task's model with options such as [skiff.WithThreads].
func WithModelOptions(options ...skiff.Option) Option {
	return func(o *locate.Settings) { o.Model = append(o.Model, options...) }
}

// WithFS reads the model and all its other files from fsys, so that go:embed can put them in the
// program. A model's name is then a folder or a file there, or "." for its root, and nothing is downloaded.
func WithFS(fsys fs.FS) Option { return func(o *locate.Settings) { o.FS = fsys } }

// WithHub fetches the model with client, and not one set up by the environment.
func WithHub(client *hub.Client) Option { return func(o *locate.Settings) { o.Client = client } }

// WithProgress has report called as the model's files are downloaded. A client
// from [WithHub] reports to its own [hub.WithProgress] instead.
func WithProgress(report func(hub.Progress)) Option {
	return func(o *locate.Settings) { o.Progress = report }
}
