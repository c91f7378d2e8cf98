package deploy

import (
	"os"
	"regexp"
	"testing"
)

// A panic and a failed allocation both exit with 2, as a wrong setting does.
func TestTheUnitRestartsAfterEveryFailure(t *testing.T) {
	unit := must(os.ReadFile("systemd/footfall.service"))
	rules := regexp.MustCompile(`(?m)^(Restart|RestartPreventExitStatus|SuccessExitStatus)=.*$`).FindAllString(string(unit), -1)
	if len(rules) != 1 || rules[0] != "Restart=on-failure" {
		t.Errorf("the unit has %q", rules)
	}
}
