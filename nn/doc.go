// Package nn has the layers and losses of neural networks, over package expr.
//
// A [Module] holds a model's parameters under dotted names. A layer is a function
// of Vars, whose constructor adds its parameters to a module, so any function of
// expr, such as Relu, is a layer too:
//
//	m := nn.NewModule(ex, seed)
//	net := nn.Sequential(nn.Linear(m.Sub("hidden"), 784, 128), expr.Relu, nn.Linear(m.Sub("out"), 128, 10))
//
// Parameters are float32, and have the names, shapes and first distributions that
// PyTorch gives them. Sequences have the batch first.
//
// Layers are in evaluation mode, except inside [Module.Training], which is where
// package optim computes a loss. The mode is fixed in an expression when it is built.
//
// As in expr, a mistake in building panics with an error that [expr.Try] returns.
package nn
