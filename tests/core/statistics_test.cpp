#include "core/numerics/difference.h"
#include "core/numerics/distribution.h"
#include "core/numerics/plane.h"
#include "core/numerics/views.h"
#include "core/numerics/workload.h"
#include "tests/support/made_checkpoint.h"
#include "tests/support/test_support.h"

#include <cmath>
#include <complex>
#include <random>

using namespace ckptview;
using test::arrayOf;

class TestStatistics : public QObject {
    Q_OBJECT

    static std::vector<double> normalValues(std::size_t count, double mean, double spread, unsigned seed = 1)
    {
        std::mt19937_64 random(seed);
        std::normal_distribution<double> normal;
        std::vector<double> values(count);
        std::ranges::generate(values, [&] { return mean + spread * normal(random); });
        return values;
    }

    /// Leaves in `values` what the dtype keeps of them.
    static Array storedAs(DType dtype, std::vector<double>& values)
    {
        const auto array = [&]<class T>(
                               T) { return arrayOf(dtype, std::vector<T>(values.begin(), values.end())); };
        auto result = dtype == DType::Float32 ? array(0.0F) : dtype == DType::Int32 ? array(0) : array(0.0);
        values = TensorReader(result).readDoubles(0, values.size());
        return result;
    }

    static Difference compare(const Array& a, const Array& b, Tolerance tolerance = {})
    {
        return differenceOf(TensorReader(a), TensorReader(b), 0, a.elements, tolerance);
    }

    static bool isNear(long double actual, long double expected)
    {
        return std::abs(actual - expected) <= 1e-11L * std::abs(expected);
    }

    static void addSpreads()
    {
        QTest::addColumn<DType>("dtype");
        QTest::addColumn<double>("mean");
        QTest::addColumn<double>("spread");
        QTest::addColumn<bool>("hasBadValues");
        QTest::newRow("weights") << DType::Float32 << 0.001 << 0.02 << false;
        QTest::newRow("with NaN and infinity") << DType::Float32 << 1.0 << 3.0 << true;
        QTest::newRow("far mean") << DType::Float32 << 1e6 << 0.1 << false;
        QTest::newRow("far mean in float64") << DType::Float64 << -1e12 << 1e-2 << true;
        QTest::newRow("constant") << DType::Float32 << 0.1 << 0.0 << false;
        QTest::newRow("squares overflow float32") << DType::Float32 << 1e37 << 1e37 << false;
        QTest::newRow("squares overflow float64") << DType::Float64 << 1e306 << 1e307 << true;
        QTest::newRow("squares vanish") << DType::Float64 << 1e-300 << 1e-300 << false;
        QTest::newRow("subnormal") << DType::Float64 << 1e-310 << 1e-309 << false;
        QTest::newRow("integers beyond float32") << DType::Int32 << 1e9 << 50.0 << false;
    }

    /// More than one chunk of the current row's values; `finite` gets the finite ones, sorted.
    static Array spreadArray(std::vector<double>& finite)
    {
        QFETCH(DType, dtype);
        QFETCH(double, mean);
        QFETCH(double, spread);
        QFETCH(bool, hasBadValues);
        finite = normalValues(70'001, mean, spread);
        if (hasBadValues) {
            finite.front() = finite[69'000] = NAN;
            finite.back() = -HUGE_VAL;
        }
        auto array = storedAs(dtype, finite);
        std::erase_if(finite, [](double value) { return !std::isfinite(value); });
        std::ranges::sort(finite);
        return array;
    }

private slots:
    void agreesWithTwoPassesInLongDouble_data() { addSpreads(); }
    void agreesWithTwoPassesInLongDouble()
    {
        QFETCH(bool, hasBadValues);
        std::vector<double> finite;
        const auto statistics = statisticsOf(spreadArray(finite));
        const auto count = static_cast<long double>(finite.size());
        const long double origin = finite.front();
        long double offset = 0;
        long double squares = 0;
        long double deviations = 0;
        for (const long double value : finite) {
            offset += (value - origin) / count;
            squares += value * value;
        }
        for (const long double value : finite) {
            deviations += (value - origin - offset) * (value - origin - offset);
        }
        QVERIFY(statistics.min == finite.front() && statistics.max == finite.back());
        QVERIFY(isNear(statistics.mean, origin + offset));
        QVERIFY(std::abs(statistics.deviation() - std::sqrt(deviations / count))
            <= 1e-7 * statistics.deviation());
        QVERIFY(isNear(statistics.sumOfSquares(), squares));
        QCOMPARE(statistics.finite, finite.size());
        QCOMPARE(statistics.nan, hasBadValues ? 2U : 0U);
        QCOMPARE(statistics.inf, hasBadValues ? 1U : 0U);
    }

    void distributionIsExact_data() { addSpreads(); }
    void distributionIsExact()
    {
        std::vector<double> finite;
        const auto distribution = distributionOf(spreadArray(finite));
        for (std::size_t i = 0; i < kQuantileLevels.size(); ++i) {
            const auto rank =
                static_cast<std::size_t>(kQuantileLevels[i] * static_cast<double>(finite.size() - 1));
            QVERIFY(distribution.quantiles[i] == finite[rank]);
        }
        std::map<int, std::uint64_t> byExponent;
        for (const double value : finite) {
            ++byExponent[std::ilogb(value)];
        }
        QVERIFY(distribution.byExponent == byExponent);

        // A value on an edge may fall to either side of it.
        const auto& bins = distribution.byValue;
        std::ptrdiff_t below = 0;
        for (std::size_t bin = 0; bin < bins.counts.size(); ++bin) {
            below += static_cast<std::ptrdiff_t>(bins.counts[bin]);
            QVERIFY(below >= std::ranges::lower_bound(finite, bins.edge(bin + 1)) - finite.begin());
            QVERIFY(below <= std::ranges::upper_bound(finite, bins.edge(bin + 1)) - finite.begin());
        }
        QCOMPARE(below, std::ssize(finite));
    }

    void takesBoolAsZeroAndOneAndComplexByMagnitude()
    {
        const auto flags = statisticsOf(arrayOf<std::uint8_t>(DType::Bool, {0, 1, 255, 0}));
        QVERIFY(flags.max == 1 && flags.mean == 0.5 && flags.zeros == 2);
        const auto complex =
            statisticsOf(arrayOf<std::complex<float>>(DType::Complex64, {{3, -4}, {0, 1}, {NAN, 0}}));
        QVERIFY(complex.min == 1 && complex.max == 5 && complex.nan == 1);
    }

    void hasNoFiguresWithoutFiniteValues()
    {
        const auto distribution = distributionOf(arrayOf<float>(DType::Float32, {NAN, INFINITY}));
        QVERIFY(distribution.statistics.finite == 0 && distribution.quantiles.empty());
        QCOMPARE(statisticsOf(arrayOf<float>(DType::Float32, {})).finite, 0U);
    }

    void doesNotDependOnTheNumberOfThreads()
    {
        const auto values = normalValues(100'003, 3, 1);
        const auto block = test::sourceOf(std::vector<float>(values.begin(), values.end()));
        const auto array = stridedArray(DType::Float32, {values.size() * 130}, {joinedSource({130, block})});
        QVERIFY(array.elements > 3 * Workload::kPieceElements);
        const auto onAll = statisticsOf(array);
        Statistics onOne;
        // Inside the pool, work stays on its thread.
        forEach(2, [&](std::size_t task) {
            if (task == 0) {
                onOne = statisticsOf(array);
            }
        });
        QCOMPARE(onAll.finite, array.elements);
        QVERIFY(onAll.mean == onOne.mean && onAll.squaredDeviations == onOne.squaredDeviations);
    }

    void differenceAgreesWithLongDouble_data() { addSpreads(); }
    void differenceAgreesWithLongDouble()
    {
        QFETCH(DType, dtype);
        QFETCH(double, mean);
        QFETCH(double, spread);
        QFETCH(bool, hasBadValues);
        auto a = normalValues(70'001, mean, spread, 1);
        auto b = normalValues(70'001, mean, spread, 2);
        if (hasBadValues) {
            a[5] = b[5] = b[6] = NAN;
            b.back() = HUGE_VAL;
        }
        const auto difference = compare(storedAs(dtype, a), storedAs(dtype, b));
        Difference expected;
        for (std::size_t i = 0; i < a.size(); ++i) {
            if (const long double x = a[i], y = b[i]; std::isfinite(x + y)) {
                expected.add({1, 0, 0, x * x, y * y, x * y, (y - x) * (y - x), std::abs(b[i] - a[i])});
            }
        }
        QCOMPARE(difference.finitePairs, expected.finitePairs);
        QCOMPARE(difference.nonFiniteA, hasBadValues ? 1U : 0U);
        QCOMPARE(difference.nonFiniteB, hasBadValues ? 3U : 0U);
        QVERIFY(
            isNear(difference.squaresA, expected.squaresA) && isNear(difference.squaresB, expected.squaresB));
        QVERIFY(isNear(difference.products, expected.products));
        QVERIFY(isNear(difference.squaredGaps, expected.squaredGaps));
        QVERIFY(isNear(difference.largestGap, expected.largestGap));
        QCOMPARE(difference.isEqual, spread == 0);
    }

    void decidesEqualityInTheStoredTypes()
    {
        constexpr std::int64_t kLarge = 1LL << 62;
        const auto large = arrayOf<std::int64_t>(DType::Int64, {kLarge + 1});
        QVERIFY(compare(large, arrayOf<std::int64_t>(DType::Int64, {kLarge})).maxAbs() == 1);
        QVERIFY(!compare(large, arrayOf<double>(DType::Float64, {0x1p62})).isEqual);
        QVERIFY(
            !compare(arrayOf<int>(DType::Int32, {(1 << 24) + 1}), arrayOf<float>(DType::Float32, {1 << 24}))
                .isEqual);
        QVERIFY(
            !compare(arrayOf<double>(DType::Float64, {1, 0}), arrayOf<double>(DType::Float64, {1, 5e-324}))
                .isEqual);
        const auto turned = compare(arrayOf<std::complex<float>>(DType::Complex64, {{3, 4}}),
            arrayOf<std::complex<float>>(DType::Complex64, {{3, -4}}));
        QVERIFY(turned.maxAbs() == 8);
    }

    void ranksTheLargestChanges()
    {
        std::vector<float> b(600);
        b[7] = -3;
        b[599] = NAN;
        b[100] = 2;
        std::fill_n(b.begin() + 200, 100, 1);
        const auto zeros = arrayOf(DType::Float32, std::vector<float>(600), {20, 30});
        const auto changes = largestChanges(zeros, arrayOf(DType::Float32, b, {20, 30}), 4);
        QCOMPARE(test::spaced(changes, [](const Change& change) { return shapeText(change.index); }),
            "[19, 29] [0, 7] [3, 10] [6, 20]");
        QCOMPARE(changes[1].gap, -3);
        QVERIFY(largestChanges(zeros, zeros, 4).empty());
        QVERIFY(largestChanges(zeros, arrayOf(DType::Float32, b, {20, 30}), 0).empty());
    }

    void aChangeOfPhaseOrOfALastDigitIsAChange()
    {
        const auto turned = largestChanges(arrayOf<std::complex<float>>(DType::Complex64, {{1, 0}, {3, 4}}),
            arrayOf<std::complex<float>>(DType::Complex64, {{2, 0}, {3, -4}}), 1);
        QVERIFY(turned.at(0).index == Shape{1} && turned.at(0).gap == 8);
        const auto counted = largestChanges(arrayOf<std::int64_t>(DType::Int64, {INT64_MAX}),
            arrayOf<std::int64_t>(DType::Int64, {INT64_MAX - 1}), 1);
        QVERIFY(counted.size() == 1 && counted[0].gap == -1);
    }

    void reducedPlaneKeepsTheWorstOfEachCell()
    {
        std::mt19937_64 random(1);
        auto values = normalValues(std::size_t{900} * 700, 0, 1);
        values[123'456] = NAN;
        const auto plane = withLastAxesSwapped(arrayOf(DType::Float64, values, {900, 700}));
        const auto upright =
            arrayOf(DType::Float64, TensorReader(plane).readDoubles(0, plane.elements), {700, 900});
        for (int trial = 0; trial < 12; ++trial) {
            const auto window = trial < 2
                ? PlaneWindow{0, 0, 700, 900}
                : PlaneWindow{random() % 600, random() % 800, 1 + random() % 99, 1 + random() % 99};
            const auto reduced = reducePlane(
                trial % 2 == 0 ? plane : upright, nullptr, window, 1 + random() % 40, 1 + random() % 40);
            for (std::size_t cell = 0; cell < reduced.cells.size(); ++cell) {
                const auto at = [&](std::uint64_t row, std::uint64_t column) {
                    return values[(window.column + column) * 700 + window.row + row];
                };
                const auto y = cell / reduced.columns;
                const auto x = cell % reduced.columns;
                double worst = 0;
                for (auto row = y * window.rows / reduced.rows; row < (y + 1) * window.rows / reduced.rows;
                    ++row) {
                    for (auto column = x * window.columns / reduced.columns;
                        column < (x + 1) * window.columns / reduced.columns; ++column) {
                        const auto value = at(row, column);
                        worst = std::isnan(value) || std::abs(value) > std::abs(worst) ? value : worst;
                    }
                }
                QCOMPARE(reduced.cells[cell], worst);
                QCOMPARE(at(reduced.sources[cell] / window.columns, reduced.sources[cell] % window.columns),
                    worst);
            }
        }
        const auto unchanged = reducePlane(plane, &upright, {0, 0, 700, 900}, 1, 1);
        QCOMPARE(unchanged.cells, std::vector<double>{0});
    }
};

CKPTVIEW_TEST(TestStatistics)
#include "statistics_test.moc"
