package doctor

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"footfall/internal/vfs"
)

// syncLatency syncs as the journal does, on a file that has no name by then.
func syncLatency(dir string) Finding {
	const rounds, roundBytes, most = 200, 4096, 2 * time.Second
	fail := func(err error) Finding {
		return found(Failure, "%v", err).but(Failure, "Run this as the server's user, and give --data a folder that it may write.")
	}
	path := filepath.Join(dir, ".doctor-"+rand.Text())
	file, err := vfs.OS{}.OpenWrite(path)
	if err != nil {
		return fail(err)
	}
	defer file.Close()
	if err := errors.Join(vfs.OS{}.Remove(path), file.Allocate(rounds*roundBytes)); err != nil {
		return fail(err)
	}
	var times []time.Duration
	for begun := time.Now(); len(times) < rounds && time.Since(begun) < most; {
		started := time.Now()
		_, err := file.WriteAt(make([]byte, roundBytes), int64(len(times))*roundBytes)
		if err = errors.Join(err, file.Sync()); err != nil {
			return fail(err)
		}
		times = append(times, time.Since(started).Round(time.Microsecond))
	}
	slices.Sort(times)
	median := times[len(times)/2]
	f := found(OK, "median %v, p99 %v over %d syncs in %s. By default every reply waits for one.", median, times[len(times)*99/100], len(times), dir)
	if median > 10*time.Millisecond {
		return f.but(Warning, "Move --data to an SSD. --flush-interval hides the wait, but a power cut can then lose events.")
	}
	return f
}

// diskKind reads Linux's table of mounts and its description of the device.
func diskKind(system fs.FS, dir string) Finding {
	mounts, err := fs.ReadFile(system, "proc/self/mountinfo")
	if err != nil {
		return found(Unknown, "Only Linux tells.")
	}
	var point, device, kind string
	for line := range strings.Lines(string(mounts)) {
		mount, source, _ := strings.Cut(line, " - ")
		fields := strings.Fields(mount)
		if len(fields) < 5 {
			continue
		}
		at := strings.ReplaceAll(fields[4], `\040`, " ")
		if rel, err := filepath.Rel(at, dir); err == nil && filepath.IsLocal(rel) && len(at) >= len(point) {
			point, device = at, fields[2]
			kind, _, _ = strings.Cut(source, " ")
		}
	}
	switch {
	case kind == "tmpfs" || kind == "ramfs":
		return found(Failure, "%s is %s, which is memory: a reboot loses every event.", point, kind).but(Failure, "Give --data a folder on a disk.")
	case kind == "overlay":
		return found(Warning, "%s is a container's own layer, which goes with the container.", point).but(Warning, "Mount a volume at the data folder.")
	case slices.ContainsFunc([]string{"nfs", "cifs", "smb", "fuse", "9p", "virtiofs"}, func(p string) bool { return strings.HasPrefix(kind, p) }):
		return found(Warning, "%s is %s, where a sync or a lock may not mean what it says.", point, kind).but(Warning, "Use a local disk or a block volume with ext4 or XFS.")
	}
	// A partition's queue is its disk's.
	rotational, err := fs.ReadFile(system, "sys/dev/block/"+device+"/queue/rotational")
	if err != nil {
		target, _ := fs.ReadLink(system, "sys/dev/block/"+device)
		rotational, err = fs.ReadFile(system, filepath.Join("sys/dev/block", target, "../queue/rotational"))
	}
	switch {
	case err != nil:
		return found(Unknown, "%s on a device that does not say what it is.", kind)
	case strings.TrimSpace(string(rotational)) == "0":
		return found(OK, "%s on a solid-state disk.", kind)
	}
	return found(Warning, "%s on a disk that says it spins. Many virtual disks say so too.", kind).
		but(Warning, "If a sync takes over 2 ms, use an SSD, or --tier to keep reads of history off this disk.")
}

func freeSpace(dir string, minFreeBytes int64) Finding {
	free, total, err := vfs.OS{}.Space(dir)
	if err != nil {
		return found(Unknown, "%v", err)
	}
	const remedy = "Free some space, or set --retention or --tier."
	f := found(OK, "%s of %s.", humanize.IBytes(uint64(free)), humanize.IBytes(uint64(total)))
	switch {
	case free < vfs.Floor(minFreeBytes, total):
		f.Detail += " Beacons get 503."
		return f.but(Failure, remedy)
	case free < total/10 || free < 2<<30:
		return f.but(Warning, remedy)
	}
	return f
}

// dirtyPages explains the two limits on unwritten pages.
func dirtyPages(system fs.FS) Finding {
	var faults error
	setting := func(name string) int64 {
		text, err := fs.ReadFile(system, "proc/sys/vm/"+name)
		value, parseErr := humanize.ParseBytes(strings.TrimSpace(string(text)))
		faults = cmp.Or(faults, err, parseErr)
		return int64(value)
	}
	limit, background := setting("dirty_ratio"), setting("dirty_background_ratio")
	if faults != nil {
		return found(Unknown, "vm.dirty_ratio and vm.dirty_background_ratio cannot be read; only Linux has them.")
	}
	const synced = "The log syncs by itself, so these never decide what is lost."
	if limit == 0 || background == 0 {
		return found(OK, "vm.dirty_ratio is %d and vm.dirty_background_ratio %d; a zero means that vm.dirty_bytes (%d) or "+
			"vm.dirty_background_bytes (%d) counts instead. %s", limit, background, setting("dirty_bytes"), setting("dirty_background_bytes"), synced)
	}
	const remedy = "sysctl -w vm.dirty_background_ratio=10 vm.dirty_ratio=20, the kernel's defaults."
	if background >= limit {
		return found(Warning, "vm.dirty_background_ratio (%d) is not below vm.dirty_ratio (%d), so the kernel ignores it and starts "+
			"writing at half the limit: %g%% of available memory. %s", background, limit, float64(limit)/2, synced).but(Warning, remedy)
	}
	f := found(OK, "The kernel starts writing when %d%% of available memory is unwritten (vm.dirty_background_ratio), "+
		"and makes writers wait at %d%% (vm.dirty_ratio). %s", background, limit, synced)
	if background > 20 {
		return f.but(Warning, "A large backlog of other programs' writes delays syncs: "+remedy)
	}
	return f
}
