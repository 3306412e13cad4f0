// Package skiffbeam runs models in Apache Beam pipelines: [Embed] on texts, and [Infer]
// on tensors. It is a module of its own, so that other users of Skiff do not get Beam.
//
// A worker's process loads a model once, and keeps it until it exits. The elements of a
// bundle run in batches, and keep their keys and timestamps. Outside the global window,
// or after a trigger, they run one at a time, since Beam's Go SDK cannot emit an element
// into its window and pane later: apply the model before those where that is possible.
package skiffbeam
