// MinGW's own `pow` multiplies out a whole exponent, and its `sin` and `cos` know only 66 bits of
// pi. Whatever links the layer gets the system's instead. This file includes no <cmath>, which
// would define some of them inline.

extern "C" {

extern double (*__imp_pow)(double, double);
extern float (*__imp_powf)(float, float);
extern double (*__imp_sin)(double);
extern double (*__imp_cos)(double);

double sin(double angle) { return __imp_sin(angle); }
double cos(double angle) { return __imp_cos(angle); }
float sinf(float angle) { return static_cast<float>(__imp_sin(angle)); }
float cosf(float angle) { return static_cast<float>(__imp_cos(angle)); }
double pow(double base, double exponent) { return __imp_pow(base, exponent); }
float powf(float base, float exponent) { return __imp_powf(base, exponent); }
}
