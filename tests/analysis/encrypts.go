// SPDX-License-Identifier: MIT
package main

import "crypto/aes"

var seen = map[string]int{}

func main() {
	for _, word := range "abcdefghijklmnop" {
		seen[string(word)]++
	}
	block := make([]byte, aes.BlockSize)
	cipher, _ := aes.NewCipher(block)
	cipher.Encrypt(block, block)
}
