// Command read is Skiff's side of bench/ocr/run. For each path on standard input
// it prints, as JSON, the image's lines and the seconds from file to text.
//
//	read THREADS DET CLS REC
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"log"
	"os"
	"runtime"
	"strconv"
	"time"

	"github.com/skiff/skiff/task"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 5 {
		log.Fatal("usage: read THREADS DET CLS REC")
	}
	threads, err := strconv.Atoi(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	runtime.GOMAXPROCS(threads)
	if err := serve(task.OCRModels{Detector: os.Args[2], Classifier: os.Args[3], Recognizer: os.Args[4]}); err != nil {
		log.Fatal(err)
	}
}

func serve(models task.OCRModels) error {
	ctx := context.Background()
	reader, err := task.NewOCR(ctx, models)
	if err != nil {
		return err
	}
	defer reader.Close()
	paths := bufio.NewScanner(os.Stdin)
	for paths.Scan() {
		start := time.Now()
		file, err := os.ReadFile(paths.Text())
		if err != nil {
			return err
		}
		m, err := task.DecodeImage(file)
		if err != nil {
			return err
		}
		lines, err := reader.Read(ctx, m)
		if err != nil {
			return err
		}
		result := map[string]any{"lines": lines, "seconds": time.Since(start).Seconds()}
		if err := json.NewEncoder(os.Stdout).Encode(result); err != nil {
			return err
		}
	}
	return paths.Err()
}
