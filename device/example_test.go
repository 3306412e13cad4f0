package device_test

import (
	"context"
	"fmt"
	"log"

	"github.com/skiff/skiff/device"
)

func Example() {
	place, err := device.ParsePlace("cpu")
	if err != nil {
		log.Fatal(err)
	}
	c, err := device.Get(place)
	if err != nil {
		log.Fatal(err)
	}
	if err := c.Wait(context.Background()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(c.Place(), c.Place().IsHost())
	// Output: cpu true
}
