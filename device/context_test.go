package device

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
)

type mockProvider struct {
	countErr, openErr error
	opens             int
}

type faultyDriver struct{ Driver }

func (faultyDriver) Wait(context.Context) error { return errors.New("kernel fault") }

func (p *mockProvider) Count() (int, error) { return 2, p.countErr }

func (p *mockProvider) Open(int) (Driver, error) {
	p.opens++
	return faultyDriver{}, p.openErr
}

// A kind is registered for good, so each use takes a new name.
var mockKinds int

func register(t *testing.T, provider Provider) Kind {
	t.Helper()
	mockKinds++
	kind := Kind(fmt.Sprint("mock", mockKinds))
	if err := Register(kind, provider); err != nil {
		t.Fatal(err)
	}
	return kind
}

func TestOneContextForEachPlace(t *testing.T) {
	provider := &mockProvider{}
	place := Place{register(t, provider), 1}
	places := Places()
	if places[0] != CPU || places[1] != Reference || !slices.Contains(places, place) || provider.opens != 0 {
		t.Errorf("got %v, after %d opens", places, provider.opens)
	}
	contexts := make([]*Context, 8)
	var group sync.WaitGroup
	for i := range contexts {
		group.Go(func() { contexts[i], _ = Get(place) })
	}
	group.Wait()
	c := contexts[0]
	if len(slices.Compact(contexts)) != 1 || provider.opens != 1 || c.Place() != place || c.Driver() == nil {
		t.Errorf("got %v, after %d opens", contexts, provider.opens)
	}
	refused(t, c.Wait(t.Context()), "kernel fault")
}

func TestAFailedOpenIsTriedAgain(t *testing.T) {
	provider := &mockProvider{openErr: errors.New("busy")}
	place := Place{Kind: register(t, provider)}
	_, err := Get(place)
	refused(t, err, place.String()+": busy")
	provider.openErr = nil
	if _, err := Get(place); err != nil {
		t.Error(err)
	}
}

func TestMissingPlaces(t *testing.T) {
	kind := register(t, &mockProvider{})
	broken := register(t, &mockProvider{countErr: errors.New("no driver")})
	for place, want := range map[Place]string{
		{"tpu", 0}:  `unknown device "tpu": this program has cpu, reference`,
		{"cpu", 1}:  "found 1 of kind cpu",
		{kind, 2}:   "found 2",
		{kind, -1}:  "does not exist",
		{broken, 0}: "no driver",
	} {
		_, err := Get(place)
		refused(t, err, want)
		if slices.Contains(Places(), place) {
			t.Errorf("%v is listed", place)
		}
	}
}

func TestRegisterRefuses(t *testing.T) {
	for _, kind := range []Kind{"", "NPU", "npu:0", " npu"} {
		refused(t, Register(kind, &mockProvider{}), "lower-case name")
	}
	refused(t, Register("cpu", &mockProvider{}), "already registered")
	refused(t, Register("npu", nil), "no provider")
}

// hookedProvider calls back into the test from each of its methods.
type hookedProvider struct{ count, open func() }

func (p hookedProvider) Count() (int, error) { p.count(); return 1, nil }

func (p hookedProvider) Open(int) (Driver, error) { p.open(); return faultyDriver{}, nil }

func TestASlowProviderHoldsUpOnlyItsOwnPlace(t *testing.T) {
	entered, proceed := make(chan bool), make(chan bool)
	slow := Place{Kind: register(t, hookedProvider{func() {}, func() { entered <- true; <-proceed }})}
	var group sync.WaitGroup
	group.Go(func() { _, _ = Get(slow) })
	<-entered
	other := Place{Kind: register(t, &mockProvider{})}
	if _, err := Get(other); err != nil || !slices.Contains(Places(), slow) {
		t.Errorf("got %v and %v", err, Places())
	}
	close(proceed)
	group.Wait()
}

func TestAProviderMayUseOtherPlaces(t *testing.T) {
	inner := Place{Kind: register(t, &mockProvider{})}
	var failure error
	use := func() { _, failure = Get(inner) }
	outer := Place{Kind: register(t, hookedProvider{use, use})}
	if _, err := Get(outer); err != nil || failure != nil || !slices.Contains(Places(), outer) {
		t.Errorf("got %v and %v", err, failure)
	}
}
