// Package must ends a scenario at its first error, as t.Fatal ends a test. A
// figure taken after a failure is worthless, so no step handles one.
package must

type failure struct{ err error }

// Do ends the enclosing Catch if err is not nil.
func Do(err error) {
	if err != nil {
		panic(failure{err})
	}
}

// Get is Do for a call that also returns a value.
func Get[T any](value T, err error) T {
	Do(err)
	return value
}

// Catch runs f and returns the error that ended it. Each goroutine needs its own.
func Catch(f func()) (err error) {
	defer func() {
		switch caught := recover().(type) {
		case nil:
		case failure:
			err = caught.err
		default:
			panic(caught)
		}
	}()
	f()
	return nil
}
