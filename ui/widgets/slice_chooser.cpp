#include "ui/widgets/slice_chooser.h"

#include "ui/look.h"

#include <QComboBox>
#include <QDoubleSpinBox>
#include <QGridLayout>

#include <numeric>

namespace ckptview::ui {

SliceChooser::SliceChooser()
    : m_layout(new QComboBox)
    , m_grid(new QGridLayout)
{
    m_layout->setAccessibleName("Axes to show");
    m_layout->setMinimumWidth(px(120));
    setLayout(columnOf({m_layout, m_grid}));
    layout()->setContentsMargins(0, 0, 0, 0);
    connect(m_layout, &QComboBox::currentIndexChanged, this, [this] {
        showPositions();
        Q_EMIT changed();
    });
}

bool SliceChooser::isColourChosen() const
{
    return m_hasColour && m_layout->currentIndex() == 0;
}

void SliceChooser::setShape(const Shape& shape, bool hasColour)
{
    if (std::exchange(m_hasColour, hasColour) == hasColour && shape == m_shape && !m_layouts.empty()) {
        return;
    }
    const QSignalBlocker blocker(m_layout);
    m_shape = shape;
    m_layouts.clear();
    m_layout->clear();
    const auto add = [this](const QString& title, std::vector<std::size_t> rows,
                         std::vector<std::size_t> columns) {
        m_layout->addItem(title);
        m_layouts.emplace_back(m_shape, PlaneChoice{std::move(rows), std::move(columns)});
    };
    const auto rank = shape.size();
    std::vector<std::size_t> rest(std::max<std::size_t>(rank, 1) - 1);
    std::iota(rest.begin(), rest.end(), 1);
    if (hasColour) {
        add("Kernels in colour: inputs as red, green and blue", {0}, rest);
    }
    if (rank == 4 && shape[2] * shape[3] > 1 && shape[2] <= 32 && shape[3] <= 32) {
        // A first layer has 64 outputs of 3 inputs: several outputs go in a row, so that tiles stay square.
        std::uint64_t inRow = 1;
        for (std::uint64_t count = 2; count * count * shape[1] <= shape[0] && count <= 256; ++count) {
            inRow = shape[0] % count == 0 ? count : inRow;
        }
        add(inRow == 1 ? "Kernels as tiles: outputs down, inputs across"
                       : QString("Kernels as tiles: %1 outputs in each row").arg(inRow),
            {0, 2}, {1, 3});
        m_layouts.back().first = {shape[0] / inRow, shape[1] * inRow, shape[2], shape[3]};
    }
    add("Axis 0 down, all others across", rank == 0 ? rest : std::vector<std::size_t>{0}, rest);
    constexpr std::size_t kMostListedAxes = 12;
    for (std::size_t down = 0; hasChoices() && down < std::min(rank, kMostListedAxes); ++down) {
        for (auto across = down + 1; across < std::min(rank, kMostListedAxes); ++across) {
            add(QString("Slice: axis %1 down, axis %2 across").arg(down).arg(across), {down}, {across});
        }
    }

    qDeleteAll(std::exchange(m_positions, {}));
    for (std::size_t axis = 0; axis < rank && hasChoices(); ++axis) {
        // A QSpinBox stops at 2^31.
        auto* box = m_positions.emplace_back(new QDoubleSpinBox);
        box->setDecimals(0);
        box->setMaximum(static_cast<double>(shape[axis]) - 1);
        box->setPrefix(QString("axis %1 at ").arg(axis));
        box->setAccessibleName(QString("Position along axis %1").arg(axis));
        connect(box, &QDoubleSpinBox::valueChanged, this, &SliceChooser::changed);
    }
    showPositions();
}

void SliceChooser::showPositions()
{
    const auto current = choice();
    int shown = 0;
    for (std::size_t axis = 0; axis < m_positions.size(); ++axis) {
        m_grid->removeWidget(m_positions[axis]);
        m_grid->addWidget(m_positions[axis], shown / 3, shown % 3);
        const bool isFree =
            std::ranges::count(current.rowAxes, axis) + std::ranges::count(current.columnAxes, axis) == 0
            && m_shape[axis] > 1;
        m_positions[axis]->setVisible(isFree);
        shown += isFree ? 1 : 0;
    }
}

const Shape& SliceChooser::layoutShape() const
{
    return m_layouts.at(static_cast<std::size_t>(m_layout->currentIndex())).first;
}

PlaneChoice SliceChooser::choice() const
{
    auto result = m_layouts.at(static_cast<std::size_t>(m_layout->currentIndex())).second;
    result.position.resize(m_shape.size());
    for (std::size_t axis = 0; axis < m_positions.size(); ++axis) {
        result.position[axis] = static_cast<std::uint64_t>(m_positions[axis]->value());
    }
    return result;
}

} // namespace ckptview::ui
