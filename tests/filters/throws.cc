// SPDX-License-Identifier: MIT
// An exception that a library throws, and that passes a destructor on its way to the handler.
#include <cstdio>
#include <stdexcept>
#include <string>

namespace licence
{
struct guard {
	__attribute__((noinline)) ~guard()
	{
		std::puts("unwound");
	}
};

__attribute__((noinline)) void parse(const std::string &text)
{
	guard on_the_way;

	std::puts(text.substr(100).c_str());
}

__attribute__((noinline)) void caught()
{
	std::puts("caught");
}
} // namespace licence

int main()
{
	try {
		licence::parse("short");
	} catch (const std::out_of_range &) {
		licence::caught();
	}
}
