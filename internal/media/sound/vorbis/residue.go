package vorbis

// These are the ways in which a residue's vectors are laid out.
const (
	strided = iota
	contiguous
	acrossChannels
	layouts
)

const passes = 8

// residue describes the detail of a spectrum. It is cut into partitions, each of a class that has a book for each pass.
type residue struct {
	layout           int
	begin, end, size int
	classBook        *codebook
	books            [][passes]*codebook
}

func (d *Decoder) readResidue(r *reader) *residue {
	s := &residue{layout: r.index(16, layouts), begin: r.read(24), end: r.read(24), size: r.read(24) + 1}
	s.books = make([][passes]*codebook, r.read(6)+1)
	s.classBook = d.readBook(r)
	r.require(s.classBook.dimensions > 0, "a book of classes")
	usedPasses := make([]int, len(s.books))
	for class := range usedPasses {
		usedPasses[class] = r.read(3)
		if r.flag() {
			usedPasses[class] |= r.read(5) << 3
		}
	}
	for class, used := range usedPasses {
		for pass := range passes {
			if used>>pass&1 == 1 {
				s.books[class][pass] = d.readBook(r)
				r.require(s.books[class][pass].vectors != nil, "a book of vectors")
			}
		}
	}
	return s
}

// decode adds to the residues of some channels.
func (s *residue) decode(r *reader, channels []*channel) {
	var coded [][]float32
	for _, c := range channels {
		if c.hasResidue {
			coded = append(coded, c.residue)
		}
	}
	if len(coded) == 0 {
		return
	}
	if s.layout != acrossChannels {
		s.decodeVectors(r, coded)
		return
	}
	interleaved := make([]float32, len(channels)*len(coded[0]))
	s.decodeVectors(r, [][]float32{interleaved})
	for i, c := range channels {
		for x := range c.residue {
			c.residue[x] = interleaved[x*len(channels)+i]
		}
	}
}

func (s *residue) decodeVectors(r *reader, vectors [][]float32) {
	partitions := max(min(s.end, len(vectors[0]))-s.begin, 0) / s.size
	classes := make([][]uint8, len(vectors))
	for pass := range passes {
		for p := range partitions {
			if pass == 0 && p%s.classBook.dimensions == 0 {
				for i := range classes {
					classes[i] = s.appendClasses(r, classes[i])
				}
			}
			for i, vector := range vectors {
				if r.ended {
					return
				}
				if book := s.books[classes[i][p]][pass]; book != nil {
					s.addPartition(r, book, vector[s.begin+p*s.size:][:s.size])
				}
			}
		}
	}
}

// appendClasses reads one word, whose digits are the classes of several partitions.
func (s *residue) appendClasses(r *reader, classes []uint8) []uint8 {
	digits := s.classBook.entry(r)
	first := len(classes)
	classes = append(classes, make([]uint8, s.classBook.dimensions)...)
	for i := len(classes) - 1; i >= first; i-- {
		classes[i] = uint8(digits % len(s.books))
		digits /= len(s.books)
	}
	return classes
}

func (s *residue) addPartition(r *reader, book *codebook, partition []float32) {
	words := len(partition) / book.dimensions
	wordStep, elementStep := book.dimensions, 1
	if s.layout == strided {
		wordStep, elementStep = 1, words
	}
	for word := range words {
		for i, value := range book.vector(r) {
			partition[word*wordStep+i*elementStep] += value
		}
	}
}
