package traffic

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
)

// weighted is a set of choices with their running total of weights.
type weighted[T any] struct {
	choices []T
	totals  []float64
}

func (w *weighted[T]) add(weight float64, choice T) {
	if len(w.totals) > 0 {
		weight += w.totals[len(w.totals)-1]
	}
	w.choices, w.totals = append(w.choices, choice), append(w.totals, weight)
}

func (w *weighted[T]) pick(random *rand.Rand) T {
	i, _ := slices.BinarySearch(w.totals, random.Float64()*w.totals[len(w.totals)-1])
	return w.choices[i]
}

// source is where a visit comes from; see Generator.expand for # and @.
type source struct{ referrer, query string }

func sources() weighted[source] {
	var w weighted[source]
	w.add(34, source{})
	w.add(32, source{referrer: "https://www.google.com/"})
	w.add(8, source{"https://www.google.com/", "?gclid=@"})
	w.add(8, source{"https://l.instagram.com/", "?utm_source=instagram&utm_medium=social&utm_campaign=c#"})
	w.add(6, source{query: "?utm_source=newsletter&utm_medium=email&utm_campaign=weekly-#"})
	w.add(4, source{referrer: "android-app://com.google.android.googlequicksearchbox/"})
	w.add(3, source{referrer: "https://t.co/#"})
	w.add(3, source{referrer: "https://offers#.example.org/best-deals"})
	w.add(2, source{referrer: "https://chatgpt.com/"})
	return w
}

type agent struct {
	header  string
	screens []string
}

// agents makes 500 user agents from a few families. As on real sites, a
// handful carry half of the traffic and the commonest hundred over nine tenths.
func agents() weighted[agent] {
	const (
		blink  = ") AppleWebKit/537.36 (KHTML, like Gecko) "
		webkit = " like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) "
		mac    = "Macintosh; Intel Mac OS X 10_15_7"
		pc     = "Windows NT 10.0; Win64; x64"
		iphone = "iPhone; CPU iPhone OS "
	)
	desktop := []string{"1920x1080", "1440x900", "1536x864", "2560x1440"}
	tablet := []string{"820x1180", "800x1280"}
	phone := []string{"390x844", "412x915", "360x800", "430x932"}
	// Arguments: 1 a browser's version, 2 a system's, 3 a minor one, 4 a build.
	families := []agent{
		{mac + blink + "Chrome/%[1]d.0.0.0 Safari/537.36", desktop},
		{iphone + "18_7" + webkit + "Version/%[2]d.%[3]d.1 Mobile/15E148 Safari/604.1", phone},
		{pc + blink + "Chrome/%[1]d.0.0.0 Safari/537.36", desktop},
		{"Linux; Android 10; K" + blink + "Chrome/%[1]d.0.0.0 Mobile Safari/537.36", phone},
		{iphone + "%[2]d_%[3]d" + webkit + "CriOS/%[1]d.0.%[4]d.5%[3]d Mobile/15E148 Safari/604.1", phone},
		{"Linux; Android 14; SM-A%[4]d" + blink + "Chrome/%[1]d.0.0.0 Mobile Safari/537.36", phone},
		{pc + blink + "Chrome/%[1]d.0.0.0 Safari/537.36 Edg/%[1]d.0.0.0", desktop},
		{"iPad; CPU OS %[2]d_%[3]d" + webkit + "Version/%[2]d.%[3]d Mobile/15E148 Safari/604.1", tablet},
		{pc + "; rv:%[1]d.0) Gecko/20100101 Firefox/%[1]d.0", desktop},
		{"Linux; Android 13; RMX%[4]d" + blink + "Chrome/%[1]d.0.%[4]d.9%[3]d Mobile Safari/537.36", phone},
	}
	var w weighted[agent]
	for rank := range 500 {
		family, age := families[rank%len(families)], rank/len(families)
		header := fmt.Sprintf("Mozilla/5.0 ("+family.header, 154-age, 26-age/8, 7-age%8, 1000+rank*7919%9000)
		w.add(math.Pow(float64(rank+1), -1.25), agent{header, family.screens})
	}
	return w
}
