// Package optim trains the parameters of an nn.Module.
//
// A [Trainer] joins a loss, an [Optimizer] and a [Schedule] of learning rates. With
// a lazy executor its step, which is the forward pass, the backward pass and the
// update, compiles into one plan. [Trainer.Save] and [Trainer.Load] let another
// process go on to the very same weights.
package optim
