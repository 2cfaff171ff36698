// Package child owns how a child process is tied to its parent, which differs between systems.
package child

import "syscall"

// Attributes puts a child in a process group of its own, out of reach of the terminal's Ctrl-C.
// Where the system can, it also sends the child a signal when the parent dies.
func Attributes(onParentDeath syscall.Signal) *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Setpgid: true}
	signalOnParentDeath(attributes, onParentDeath)
	return attributes
}
