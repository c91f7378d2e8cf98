package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"go.yaml.in/yaml/v3"
)

// BeforeResolve is kong's hook. It supplies the settings file's value for each
// flag that neither the command line nor the environment has set.
func (s *Serve) BeforeResolve(ctx *kong.Context) error {
	flags := map[string]*kong.Flag{}
	var path string
	for _, flag := range ctx.Selected().Flags {
		if flag.Name == "config" {
			path, _ = ctx.FlagValue(flag).(string)
		} else {
			flags[flag.Name] = flag
		}
	}
	if path == "" {
		return nil
	}
	values, err := s.readFile(path, flags)
	if err != nil {
		return fmt.Errorf("settings file %s: %w", path, err)
	}
	ctx.AddResolver(kong.ResolverFunc(func(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
		if os.Getenv(EnvName(flag.Name)) != "" {
			return nil, nil
		}
		return values[flag.Name], nil
	}))
	return nil
}

// readFile checks every key, overridden or not, so that a fault does not lie
// hidden until the day a flag is dropped.
func (s *Serve) readFile(path string, flags map[string]*kong.Flag) (map[string]any, error) {
	root, err := readYAML(path)
	if err != nil {
		return nil, err
	}
	values := map[string]any{}
	err = eachKey(root, func(name string, node *yaml.Node) error {
		flag := flags[name]
		if name == exportsKey {
			return s.readExports(node)
		} else if flag == nil {
			return errors.New("no such setting: the keys are the flags of 'footfall serve --help', and " + exportsKey)
		}
		text, err := flagText(node, flag.IsSlice())
		if err != nil || text == "" {
			return err
		}
		values[name] = text
		scan := kong.ScanFromTokens(kong.Token{Type: kong.FlagValueToken, Value: text})
		return flag.Mapper.Decode(&kong.DecodeContext{Value: flag.Value, Scan: scan}, reflect.New(flag.Target.Type()).Elem())
	})
	return values, err
}

func readYAML(path string) (*yaml.Node, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var document yaml.Node
	decoder := yaml.NewDecoder(file)
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return &document, nil
	} else if err != nil {
		return nil, err
	}
	var more any
	if err := decoder.Decode(&more); more != nil || (err != nil && !errors.Is(err, io.EOF)) {
		return nil, errors.New("it holds a second document: remove the --- between them")
	}
	return document.Content[0], nil
}

// lineError is a fault at one key. The innermost one is reported.
type lineError struct {
	key *yaml.Node
	err error
}

func (e *lineError) Error() string {
	return fmt.Sprintf("line %d: %.60s: %v", e.key.Line, e.key.Value, e.err)
}

// eachKey visits a mapping, with keys spelled as flags are.
func eachKey(mapping *yaml.Node, visit func(name string, value *yaml.Node) error) error {
	if isNull(mapping) {
		return nil
	} else if mapping.Kind != yaml.MappingNode {
		return fmt.Errorf("line %d is not of the form 'key: value'", mapping.Line)
	}
	seen := map[string]int{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := pair[0], pair[1]
		if value.Alias != nil {
			value = value.Alias
		}
		name := flagName(key.Value)
		if line, ok := seen[name]; ok {
			return &lineError{key, fmt.Errorf("already set on line %d", line)}
		}
		seen[name] = key.Line
		if err := visit(name, value); errors.As(err, new(*lineError)) {
			return err
		} else if err != nil {
			return &lineError{key, err}
		}
	}
	return nil
}

func flagName(key string) string { return strings.ReplaceAll(strings.ToLower(key), "_", "-") }

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

// flagText spells a value as the command line would, so that YAML's own types
// change nothing: a token of 007 stays 007.
func flagText(node *yaml.Node, list bool) (string, error) {
	switch {
	case isNull(node):
		return "", nil
	case node.Kind == yaml.ScalarNode:
		return node.Value, nil
	case node.Kind == yaml.SequenceNode && list:
		var items []string
		if err := node.Decode(&items); err != nil || len(items) == 0 {
			return "", errors.New("the list must hold one or more plain values; leave the key out for the default")
		}
		return kong.JoinEscaped(items, ','), nil
	}
	return "", errors.New("it takes one plain value; quote a value that starts with [ or {")
}
