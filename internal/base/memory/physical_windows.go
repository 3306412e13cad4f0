package memory

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

func physicalMemory() uint64 {
	var kibibytes uint64 // stays 0 if the call fails
	_, _, _ = windows.NewLazySystemDLL("kernel32.dll").NewProc("GetPhysicallyInstalledSystemMemory").Call(uintptr(unsafe.Pointer(&kibibytes)))
	return kibibytes << 10
}
