// SPDX-License-Identifier: MIT
public class Greeter {
	static native void greet(String name);

	static void say(String text) {
		System.out.println(text);
	}

	public static void main(String[] arguments) {
		System.load("/tmp/libgreeter.so");
		greet("analyst");
	}
}
