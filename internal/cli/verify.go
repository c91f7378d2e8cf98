package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"footfall/internal/config"
	"footfall/internal/objstore"
	"footfall/logstore/disk"
)

type verifyCommand struct{ config.Data }

func (c *verifyCommand) Run(p *process) error {
	report, err := disk.Verify(c.Dir, disk.Options{Logger: p.logger()})
	if err != nil {
		return err
	}
	printReport(p, report)
	if isDamaged(report) {
		return errors.New("the folder is damaged: restore those files from a backup, or run footfall repair to go on without their events")
	} else if len(report.Faults) > 0 {
		return errors.New("no event is lost; footfall repair mends these at once")
	}
	return nil
}

type repairCommand struct {
	config.Data
	Tier string `env:"FOOTFALL_TIER" placeholder:"URL" help:"The server's tier, whose copies replace damaged segments."`
}

func (c *repairCommand) Run(p *process) (err error) {
	options := disk.Options{Logger: p.logger()}
	if c.Tier != "" {
		if options.Tier, err = objstore.Open(p.ctx, c.Tier); err != nil {
			return fmt.Errorf("--tier: %w", err)
		}
	}
	report, err := disk.Repair(c.Dir, options)
	if err != nil {
		return err
	}
	printReport(p, report)
	if isDamaged(report) {
		fmt.Fprintf(p.stdout, "Repaired. Damaged files are kept as they were in %s\n", filepath.Join(c.Dir, "damaged"))
	}
	return nil
}

// isDamaged leaves out what a power cut can leave and the next start mends.
func isDamaged(report disk.Report) bool {
	return slices.ContainsFunc(report.Faults, func(f disk.Fault) bool { return !f.Heals })
}

func printReport(p *process, report disk.Report) {
	for _, fault := range report.Faults {
		fmt.Fprintln(p.stdout, fault)
	}
	fmt.Fprintf(p.stdout, "%d events in %d segments (%s) are whole; %d faults\n",
		report.Events, report.Segments, size(report.Bytes), len(report.Faults))
}
