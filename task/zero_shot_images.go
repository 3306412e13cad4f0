package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"slices"
	"sync/atomic"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/locate"
)

const (
	defaultImageLabeller   = "hf:google/siglip-base-patch16-224"
	defaultImageHypothesis = "This is a photo of {}."
)

// ZeroShotImageClassifier gives images labels that its model was never trained on. It compares an image's
// vector with that of a sentence about each label. It is safe for any number of goroutines.
type ZeroShotImageClassifier struct {
	images *ImageEmbedder
	texts  *Embedder
	// calibrated is SigLIP, whose logit for one label means something without the others.
	calibrated bool
	latest     atomic.Pointer[embeddedSentences]
}

type embeddedSentences struct {
	sentences []string
	vectors   [][]float32
}

// NewZeroShotImageClassifier loads a checkpoint of CLIP or SigLIP, or for "" siglip-base-patch16-224
// from the hub, which reads English.
func NewZeroShotImageClassifier(
	ctx context.Context, model string, options ...Option,
) (*ZeroShotImageClassifier, error) {
	model = cmp.Or(model, defaultImageLabeller)
	site, _, err := locate.With(ctx, model, options)
	if err != nil {
		return nil, err
	}
	files := &settingsReader{ctx: ctx, site: site}
	modelType := files.modelType()
	if !isTwoTowers(modelType) || files.hasClassifier() {
		files.refusef("it cannot judge new labels for images: want a CLIPModel or a SiglipModel, such as %s",
			defaultImageLabeller)
	}
	if files.err != nil {
		return nil, files.err
	}
	c := &ZeroShotImageClassifier{calibrated: modelType == "siglip"}
	c.images, err = NewImageEmbedder(ctx, model, options...)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(c.images.model.Outputs(), func(p skiff.Port) bool { return p.Name == "logit_scale" }) {
		err := fmt.Errorf("%s lacks the scale of its logits: want the checkpoint, and not an export", site)
		return nil, errors.Join(err, c.images.Close())
	}
	c.texts, err = NewEmbedder(ctx, model, options...)
	if err != nil {
		return nil, errors.Join(err, c.images.Close())
	}
	return c, nil
}

// Classify returns all the labels for an image, the best first. It keeps the vectors of the latest
// labels, so further images cost only their own. Only SigLIP can score a label by itself: with CLIP,
// a lone label and [ZeroShotOptions.MultiLabel] are errors.
func (c *ZeroShotImageClassifier) Classify(
	ctx context.Context, m image.Image, labels []string, options ZeroShotOptions,
) ([]Label, error) {
	options.Hypothesis = cmp.Or(options.Hypothesis, defaultImageHypothesis)
	sentences, err := options.hypotheses(labels)
	if err != nil {
		return nil, err
	}
	apart := options.MultiLabel || len(labels) == 1
	if apart && !c.calibrated {
		return nil, errors.New("CLIP cannot score a label by itself: give several to choose among, or use SigLIP")
	}
	ofSentences, err := c.embedSentences(ctx, sentences)
	if err != nil {
		return nil, err
	}
	ofImage, outputs, err := c.images.embed(ctx, m)
	if err != nil {
		return nil, err
	}
	scale, bias := floats(outputs["logit_scale"])[0], float32(0)
	if stated := outputs["logit_bias"]; stated != nil {
		bias = floats(stated)[0]
	}
	logits := make([]float32, len(labels))
	for i, ofSentence := range ofSentences {
		if len(ofSentence) != len(ofImage) {
			return nil, fmt.Errorf("the model gives %d numbers for a text, but %d for an image",
				len(ofSentence), len(ofImage))
		}
		cosine := 0.0
		for j, x := range ofImage {
			cosine += float64(x) * float64(ofSentence[j])
		}
		logits[i] = scale*float32(cosine) + bias
	}
	if err := checkFinite(logits); err != nil {
		return nil, err
	}
	return rankLabels(labels, logits, apart), nil
}

func (c *ZeroShotImageClassifier) embedSentences(ctx context.Context, sentences []string) ([][]float32, error) {
	if latest := c.latest.Load(); latest != nil && slices.Equal(latest.sentences, sentences) {
		return latest.vectors, nil
	}
	vectors, err := c.texts.Embed(ctx, sentences)
	if err == nil {
		c.latest.Store(&embeddedSentences{sentences, vectors})
	}
	return vectors, err
}

// Close releases the model.
func (c *ZeroShotImageClassifier) Close() error {
	return errors.Join(c.images.Close(), c.texts.Close())
}
