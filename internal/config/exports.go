package config

import (
	"errors"

	"go.yaml.in/yaml/v3"
)

func (s *Serve) readExports(*yaml.Node) error {
	return errors.New("this build has no exports")
}
