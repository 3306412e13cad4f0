package memory

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

func physicalMemory() uint64 {
	var kibibytes uint64 // stays 0 if the call fails
	installed := windows.NewLazySystemDLL("kernel32.dll").NewProc("GetPhysicallyInstalledSystemMemory")
	_, _, _ = installed.Call(uintptr(unsafe.Pointer(&kibibytes)))
	return kibibytes << 10
}
