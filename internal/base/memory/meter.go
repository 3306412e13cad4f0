package memory

// Meter adds up the memory of a run and of the bodies nested in it, and has the run's
// account cover it. What a run has used stays for the next, so the meter keeps its peak.
type Meter struct {
	// InUse is the values that are alive, in all the frames under way.
	InUse int
	// Scratch is the kernels' working memory.
	Scratch int
	// Retained is the arenas of bodies that are not running.
	Retained int

	account *Account
	peak    int
	used    int // the most InUse of this run
}

// Begin starts a run, whose account takes over what earlier runs left.
// If it fails, the caller must let go of that, and may then go on.
func (m *Meter) Begin(account *Account) error {
	m.account = account
	m.InUse, m.used = 0, 0
	err := account.Take(m.peak)
	if err != nil {
		m.peak = 0
	}
	return err
}

// Cover makes sure of room for all that is counted, and for some bytes more.
func (m *Meter) Cover(more int) error {
	m.used = max(m.used, m.InUse)
	total := m.InUse + m.Scratch + m.Retained + more
	if total <= m.peak {
		return nil
	}
	if err := m.account.Take(total - m.peak); err != nil {
		return err
	}
	m.peak = total
	return nil
}

// Charging reports whether a run has begun with an account, and has not ended.
func (m *Meter) Charging() bool { return m.account != nil }

// Oversized reports whether the run was charged for much that only earlier, larger runs needed.
func (m *Meter) Oversized() bool {
	const worthFreeing = 32 << 20
	return m.peak > worthFreeing && m.used+m.Scratch < m.peak/4
}

// Shrink hands back all but some bytes, once the run has let go of the rest.
func (m *Meter) Shrink(kept int) {
	kept = min(kept, m.peak)
	m.account.Give(m.peak - kept)
	m.peak = kept
}

// End finishes such a run. Its results stay on the account, and the rest is left as by [Account.Leave].
func (m *Meter) End(results, pinned int, drop func()) *Spare {
	account := m.account
	m.account = nil
	m.peak -= min(results, m.peak)
	return account.Leave(m.peak, pinned, drop)
}
