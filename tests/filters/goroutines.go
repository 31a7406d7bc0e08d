// SPDX-License-Identifier: MIT
// Calls whose goroutine's stack moves, or which go on in another thread. The argument picks one.
package main

import (
	"os"
	"runtime"
	"sync/atomic"
	"syscall"
)

// Its frames soon outgrow a new goroutine's stack.
//
//go:noinline
func sum(n int) int {
	var room [80]int
	room[n%80] = n
	if n == 0 {
		return 0
	}
	return sum(n-1) + room[n%80]
}

// Its first frame is too large already, so each call on a new goroutine starts twice.
//
//go:noinline
func wide(n int) int {
	var room [1100]int
	room[n] = n
	return room[n] + room[0] + 100
}

//go:noinline
func noJob(result int) { println(result) }

//go:noinline
func job(n int, body func()) int {
	body()
	return n + 0x1000
}

// Waits until that goroutine is gone.
func inGoroutine(function func()) {
	done := make(chan int)
	go func() {
		defer close(done)
		function()
	}()
	<-done
	for runtime.NumGoroutine() > 1 {
		runtime.Gosched()
	}
}

// The thread is taken by a goroutine that keeps it, until the caller has had to go on in another.
func changeThread() {
	for first := syscall.Gettid(); syscall.Gettid() == first; {
		locked, release := make(chan int), make(chan int)
		defer close(release)
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			close(locked)
			<-release
		}()
		<-locked
	}
}

var stop int32

// With one thread for both, only a signal lets the other goroutine run.
//
//go:noinline
func spin(n int) int {
	for atomic.LoadInt32(&stop) == 0 {
	}
	return n + 0x1000
}

func main() {
	runtime.GOMAXPROCS(1)
	switch os.Args[1] {
	case "grows":
		inGoroutine(func() { noJob(sum(20)) })
	case "restarts":
		for n := 1; n <= 4; n++ {
			inGoroutine(func() { noJob(wide(n)) })
		}
	case "jobs":
		inGoroutine(func() { noJob(job(0, changeThread)) })
		inGoroutine(func() { noJob(job(1, func() { sum(20) })) })
		inGoroutine(func() {
			defer func() { recover() }()
			job(2, func() { panic(sum(20)) })
		})
		noJob(0)
	case "exits":
		inGoroutine(func() { job(0, runtime.Goexit) })
		noJob(0)
	case "spins":
		go atomic.StoreInt32(&stop, 1)
		noJob(spin(0))
	}
}
