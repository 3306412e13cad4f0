// Package serve answers HTTP requests for models, in the protocols that clients
// already speak: the Open Inference Protocol (KServe v2) for tensors, OpenAI's
// API for embeddings, chat, structured answers and tool calls, and Cohere's for reranking.
//
// [Load] opens a model for all that it can do, and [New] returns an [http.Handler]
// for some. Mount that in a server of your own, or call [Server.Serve].
package serve
