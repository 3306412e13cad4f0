module github.com/skiff/skiff/examples/gonum

go 1.26.0

require (
	github.com/skiff/skiff v0.0.0
	gonum.org/v1/gonum v0.18.0
)

require (
	github.com/x448/float16 v0.8.4 // indirect
	golang.org/x/image v0.49.0 // indirect
	golang.org/x/sys v0.51.0 // indirect
	golang.org/x/text v0.45.0 // indirect
	google.golang.org/protobuf v1.36.12 // indirect
)

replace github.com/skiff/skiff => ../..
