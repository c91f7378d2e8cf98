package config

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"footfall/consumer/export"
)

const exportsKey = "exports"

// readExports reads the sinks, which only the file can set. It goes key by key
// because yaml.Node.Decode lets unknown keys pass.
func (s *Serve) readExports(list *yaml.Node) error {
	if list.Kind != yaml.SequenceNode && !isNull(list) {
		return errors.New("it takes a list: start each sink with '- name: ...'")
	}
	s.Exports = make([]export.Config, len(list.Content))
	for i, sink := range list.Content {
		fields := map[string]any{}
		for field, value := range reflect.ValueOf(&s.Exports[i]).Elem().Fields() {
			fields[flagName(field.Tag.Get("yaml"))] = value.Addr().Interface()
		}
		if err := eachKey(sink, func(name string, value *yaml.Node) error {
			if fields[name] == nil {
				return fmt.Errorf("a sink has no such key: use %s", strings.Join(slices.Sorted(maps.Keys(fields)), ", "))
			}
			if items, ok := fields[name].(*[]string); ok && value.ShortTag() == "!!str" {
				*items = strings.Split(strings.ReplaceAll(value.Value, " ", ""), ",")
				return nil
			}
			return value.Decode(fields[name])
		}); err != nil {
			return err
		}
	}
	return export.ValidateAll(s.Exports)
}
