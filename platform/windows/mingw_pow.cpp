// MinGW's own `pow` multiplies out a whole exponent, and loses about a bit for each doubling of it.
// Whatever links the layer gets the system's instead.
#include <cmath>

extern "C" {

extern double (*__imp_pow)(double, double);
extern float (*__imp_powf)(float, float);

double pow(double base, double exponent) { return __imp_pow(base, exponent); }
float powf(float base, float exponent) { return __imp_powf(base, exponent); }
}
