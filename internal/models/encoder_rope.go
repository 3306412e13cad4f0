package models

import "github.com/skiff/skiff/internal/models/layers"

// readEncoderRope takes the contents of rope_parameters, and the theta that holds if they state none.
func readEncoderRope(parameters settings, theta float64, context int) rope {
	s := settings{}
	s.set("rope_parameters", parameters)
	return readRope(s, theta, context)
}

// attendWithRotation takes the queries, the keys and the values before they are split into heads.
func attendWithRotation(
	m module, b layers.Batch, a layers.Attention, r layers.Rotation, projections []value, heads int,
) value {
	q := m.Rotate(m.SplitHeads(projections[0], heads), r)
	k := m.Rotate(m.SplitHeads(projections[1], heads), r)
	return b.Attend(m, a, q, k, m.SplitHeads(projections[2], heads))
}
