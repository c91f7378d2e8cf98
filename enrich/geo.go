package enrich

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/maypok86/otter/v2"
	"github.com/oschwald/geoip2-golang/v2"
	"github.com/oschwald/maxminddb-golang/v2"
	"github.com/phuslu/iploc"
	"golang.org/x/sys/unix"
	"golang.org/x/text/language"
)

const (
	cachedPlaces = 8192
	// probedNetworks is how far into a file one country must appear.
	probedNetworks = 10_000
)

type place struct{ country, region, city string }

// locate prefers a CDN's country, then the mmdb file, then the built-in table.
// A region and city are kept only beside the country that they lie in.
func locate(db *geoDB, c Client) place {
	addr := c.Addr.Unmap()
	p := db.lookup(addr)
	if country := countryCode(c.Country); country != "" && country != p.country {
		return place{country: country}
	}
	if p.country == "" && addr.IsGlobalUnicast() && !addr.IsPrivate() {
		if country := iploc.IPCountry(addr); country != "ZZ" {
			return place{country: country}
		}
	}
	return p
}

// BuiltInCountriesDate is the day of the built-in table.
func BuiltInCountriesDate() time.Time {
	day, _ := time.Parse("20060102", iploc.Version[strings.LastIndexByte(iploc.Version, '.')+1:])
	return day
}

// countryCode returns "" for what CDNs send in place of a country: XX, T1, EU.
func countryCode(s string) string {
	if s = strings.TrimSpace(s); len(s) != 2 {
		return ""
	}
	region, err := language.ParseRegion(s)
	if region = region.Canonicalize(); err != nil || !region.IsCountry() {
		return ""
	}
	return region.String()
}

type geoDB struct {
	reader *maxminddb.Reader
	// places is keyed by a record's offset, which many networks share.
	places *otter.Cache[uintptr, place]
}

// openGeoDB copies the file into anonymous memory. Mapping the file itself
// would crash the server when an updater overwrites it in place, and on the
// heap it would raise the collector's target by its own size.
func openGeoDB(f *os.File) (*geoDB, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if info.IsDir() || info.Size() == 0 {
		return nil, errors.New("it is empty or a folder; name an .mmdb file")
	}
	data, err := unix.Mmap(-1, 0, int(info.Size()), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return nil, fmt.Errorf("reserve %d bytes of memory: %w", info.Size(), err)
	}
	db := &geoDB{places: otter.Must(&otter.Options[uintptr, place]{MaximumSize: cachedPlaces})}
	runtime.AddCleanup(db, func(data []byte) { _ = unix.Munmap(data) }, data)
	defer runtime.KeepAlive(db)

	if _, err := io.ReadFull(f, data); err != nil {
		return nil, err
	}
	if db.reader, err = maxminddb.OpenBytes(data); err != nil {
		return nil, fmt.Errorf("it is not a whole, unpacked .mmdb file: %w", err)
	}
	if !db.hasCountries() {
		return nil, fmt.Errorf("its records (%q) hold no countries; use a city or country database", db.reader.Metadata.DatabaseType)
	}
	return db, nil
}

func (db *geoDB) hasCountries() bool {
	probed := 0
	for record := range db.reader.Networks() {
		if decodePlace(record).country != "" {
			return true
		}
		if probed++; probed == probedNetworks {
			break
		}
	}
	return false
}

func (db *geoDB) lookup(addr netip.Addr) place {
	if db == nil || !addr.IsValid() {
		return place{}
	}
	// The reader's memory is unmapped once db is unreachable.
	defer runtime.KeepAlive(db)
	record := db.reader.Lookup(addr)
	if !record.Found() {
		return place{}
	}
	p, ok := db.places.GetIfPresent(record.Offset())
	if !ok {
		p = decodePlace(record)
		db.places.Set(record.Offset(), p)
	}
	return p
}

// decodePlace goes by the record's shape, not by the database's type name:
// geoip2's own reader refuses the names that it does not know.
func decodePlace(record maxminddb.Result) place {
	var nested geoip2.City
	if record.Decode(&nested) == nil && nested.Country.ISOCode != "" {
		region := ""
		if len(nested.Subdivisions) > 0 {
			region = cmp.Or(nested.Subdivisions[0].Names.English, nested.Subdivisions[0].ISOCode)
		}
		return newPlace(nested.Country.ISOCode, region, nested.City.Names.English)
	}
	flat := func(key string) (value string) {
		_ = record.DecodePath(&value, key) // a key of another type counts as absent
		return value
	}
	return newPlace(cmp.Or(flat("country_code"), flat("country")), cmp.Or(flat("state1"), flat("region")), flat("city"))
}

func newPlace(country, region, city string) place {
	if country = countryCode(country); country == "" {
		return place{}
	}
	return place{country, validUTF8(region), validUTF8(city)}
}
