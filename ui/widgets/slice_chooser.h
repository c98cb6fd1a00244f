#pragma once

#include "core/numerics/plane.h"

#include <QWidget>

class QComboBox;
class QDoubleSpinBox;
class QGridLayout;
class QLabel;

namespace ckptview::ui {

/// Chooses which two axes of a tensor are shown, and where along the others.
class SliceChooser final : public QWidget {
    Q_OBJECT

public:
    SliceChooser();

    /// With `hasColour`, the first choice is the kernels in colour.
    void setShape(const Shape& shape, bool hasColour);
    bool isColourChosen() const;
    PlaneChoice choice() const;
    /// The shape that choice() speaks of.
    const Shape& layoutShape() const;
    /// A tensor of two axes or fewer leaves nothing to choose.
    bool hasChoices() const { return m_shape.size() > 2; }

Q_SIGNALS:
    void changed();

private:
    void showPositions();

    Shape m_shape;
    bool m_hasColour = false;
    std::vector<std::pair<Shape, PlaneChoice>> m_layouts;
    QComboBox* m_layout;
    QGridLayout* m_grid;
    std::vector<QDoubleSpinBox*> m_positions;
};

} // namespace ckptview::ui
