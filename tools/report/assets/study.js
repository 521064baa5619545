"use strict";
const chooser = document.querySelector("select");
chooser?.addEventListener("change", () => {
  document.querySelectorAll(".scatter").forEach((figure, index) => (figure.hidden = index !== chooser.selectedIndex));
});
