#pragma once

namespace warmgate::cli {

// `warmgate demo`: a cold fan-out through a real gateway to a simulated engine, with the gate off
// and then on. Returns the exit status.
int runDemo(bool json);

} // namespace warmgate::cli
