// Package skiff loads neural networks and runs them, in pure Go.
//
// [Load] reads a model and compiles it once, for inputs of any shape that it
// allows. [Model.Run] takes tensors by name and gives tensors by name. A Model
// is safe for any number of goroutines.
//
// This package reads local files only. Package hub fetches models, and package
// task does whole jobs such as embedding text.
package skiff
