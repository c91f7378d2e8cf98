package demo

import (
	_ "embed"
	"html/template"
	"net/http"
)

//go:embed shop.html
var shopPage string

// Shop serves one page, which loads the tracker from a public listener.
func Shop(publicURL string) http.Handler {
	type product struct {
		SKU, Name, Colour string
		Price             float64
	}
	page := template.Must(template.New("shop").Parse(shopPage))
	routes := http.NewServeMux()
	routes.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		_ = page.Execute(w, map[string]any{ // only a client that has left makes this fail
			"PublicURL": publicURL,
			"Products": []product{
				{"K-1", "Steel kettle", "#99d5c9", 39.9}, {"L-2", "Reading lamp", "#f6d186", 54}, {"B-3", "Travel backpack", "#b8b8f0", 79.5},
			},
		})
	})
	return routes
}
