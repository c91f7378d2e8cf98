package traffic

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
)

const catalogSize = 200_000

// product is a hash from which every property of one product follows, so the
// catalog needs no table.
type product uint64

// trait returns the product's nth property, a number below limit.
func (p product) trait(n uint64, limit int) int {
	return int(mix(uint64(p)+n)>>33) % limit
}

type catalog struct {
	seed                             uint64
	brands, slugs, categories, words []string
}

func newCatalog(seed uint64) catalog {
	const brands = "Alborz Bamboo Coral Dena Everest Falcon Gilan Halo Indigo Jade Kavir Lotus"
	return catalog{
		seed:       mix(seed),
		brands:     strings.Fields(brands),
		slugs:      strings.Fields(strings.ToLower(brands)),
		categories: strings.Fields("cameras computers music garden clothing games office health outdoor pets"),
		words: strings.Fields(`cordless copper folding max vintage slim quiet nano camping linen ceramic electric
			waterproof heavy baby natural adapter toaster sweater headset desk tripod grinder atlas
			suitcase printer sandals wrench lotion marbles ساعت میز لباس دوربین`),
	}
}

// pick draws a product with a chance inverse to its rank.
func (c *catalog) pick(random *rand.Rand) product {
	rank := uint64(math.Exp(math.Log(catalogSize) * random.Float64()))
	return product(mix(c.seed + rank))
}

func (c *catalog) appendName(b []byte, p product) []byte {
	return c.appendWords(b, p, c.brands, ' ')
}

func (c *catalog) appendPath(b []byte, p product) []byte {
	return c.appendWords(append(appendSKU(b, p), '/'), p, c.slugs, '-')
}

func (c *catalog) appendWords(b []byte, p product, brands []string, separator byte) []byte {
	b = append(b, brands[p.trait(0, len(brands))]...)
	for n := range uint64(3) {
		b = append(append(b, separator), c.words[p.trait(1+n, len(c.words))]...)
	}
	return b
}

func appendSKU(b []byte, p product) []byte {
	return appendDigits(append(b, 'P'), p.trait(4, 1e7), 7)
}

func (c *catalog) appendFields(b []byte, p product) []byte {
	b = appendSKU(append(b, `"sku":"`...), p)
	b = c.appendName(append(b, `","name":"`...), p)
	b = append(append(b, `","category":"`...), c.categories[p.trait(5, len(c.categories))]...)
	cents := 300 + p.trait(6, 100)*p.trait(7, 200) + p.trait(8, 100)
	b = strconv.AppendInt(append(b, `","price":`...), int64(cents/100), 10)
	return appendDigits(append(b, '.'), cents, 2)
}

// mix is the finalizer of SplitMix64: a bijection that scatters close inputs.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
